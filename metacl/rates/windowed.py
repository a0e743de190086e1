"""The optimiser: it updates the weights at a policy's rates, in windows that a guard judges."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from metacl.errors import InputError, warn
from metacl.rates.groups import Groups, Trainable, param_groups
from metacl.rates.guard import Guard
from metacl.rates.inner.adam import split_off_inner_rates
from metacl.rates.optimizers import GroupedOptimizer, OptimizerName, initial_rates
from metacl.rates.policies.hypergradients import slopes
from metacl.rates.policies.policy import FixedPolicy, Policy
from metacl.rates.snapshot import Snapshots
from metacl.rates.window import Replay, Window
from metacl.store.migrations.training_states import optimizer_state


class WindowedOptimizer(torch.optim.Optimizer):
    """What `FixedRates` and `LearnedRates` share; they differ in their `policy`.

    A parameter group's `lr` starts at 1 and multiplies the policy's rate. That is where PyTorch's
    schedulers act.

    Attributes:
        groups: the layer groups' parameters, by name.
        rates: [groups] the latest rates, before the coefficient and any scheduler.
        steps: the number of updates so far, including those that were undone.
        closes_own_windows: whether `step` ends a full window. A loop that wants to look at the
            weights before a restart turns it off, and calls `close_window` and then `zero_grad`.
    """

    closes_own_windows = True

    def __init__(
        self,
        model: Trainable,
        update: OptimizerName = "sgd",
        initial: float | Sequence[float] | None = None,
        window: int = 10,
        total_steps: int | None = None,
        weight_decay: float = 0.0,
        allow_sparse: bool = True,
    ) -> None:
        if window < 1:
            raise InputError(f"a window must have at least one update, not {window}")
        if total_steps is not None and total_steps < 1:
            raise InputError(f"total_steps must be at least 1, not {total_steps}")
        if weight_decay < 0:
            raise InputError(f"weight_decay cannot be negative, as {weight_decay} is")
        self.update, self.window, self.total_steps = update, window, total_steps
        module = model if isinstance(model, nn.Module) else None
        groups, self._inner = split_off_inner_rates(param_groups(model), module)
        if weight_decay:
            groups = [{"weight_decay": weight_decay} | group for group in groups]
        self.groups: Groups = {group["name"]: group["params"] for group in groups}
        self.weights = [weight for weights in self.groups.values() for weight in weights]
        self.weights += self._inner.weights
        rates = initial_rates(update, initial, groups)
        self.rates = torch.tensor(rates, device=self.weights[0].device)
        self.optimizer = GroupedOptimizer(update, groups, module if allow_sparse else None)
        super().__init__(groups, {"lr": 1.0} | self.optimizer.defaults)
        self.optimizer.keep_moments_in(self.state)
        self.policy: Policy = FixedPolicy(self.rates)
        self.snapshots = Snapshots(self.weights if module is None else module)
        self.guard = Guard(self.snapshots)
        self.steps = 0
        self._open: Window | None = None

    @property
    def undone(self) -> int:
        """How many windows have been undone."""
        return self.guard.undone

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if len(self.param_groups) == len(self.groups):
            raise InputError("the groups are set at the start; make a new optimiser to add one")
        super().add_param_group(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        # Open the window before the forward pass, since opening one may restore earlier weights.
        self._open_window()
        super().zero_grad(set_to_none)
        self._inner.zero_grad()

    def step(  # type: ignore[override]
        self,
        loss: Tensor | float | Callable[[], Any] | None = None,
        coefficient: Tensor | float = 1.0,
        replay: Replay | None = None,
        *,
        closure: Callable[[], Any] | None = None,
    ) -> Any:
        """Update the weights from their gradients. Returns the loss, if there is one.

        Args:
            loss: lets the guard see a spike. A function in its place is taken as the closure.
            coefficient: multiplies this step's rates.
            replay: computes this step's loss again; only exact hypergradients call it.
            closure: computes the gradients and returns the loss, as for any PyTorch optimiser.
        """
        if callable(loss):
            loss, closure = None, loss
        multipliers = [float(group["lr"]) for group in self.param_groups]
        if not (self.state or closure or any(multipliers)) and self._has_no_gradient():
            # torch.distributed.checkpoint takes such a step, only to have the moments allocated.
            self.optimizer.allocate_moments(self.param_groups)
            return loss
        window = self._open_window()
        if closure:
            with torch.enable_grad():
                loss = closure()
        self.rates = self._plan[len(window)] * self._decay()
        rates = (self.rates * coefficient).detach()
        if set(multipliers) != {1}:
            rates = rates * rates.new_tensor(multipliers)

        # Clipping would change what SGD's rates mean, and the paper's policy stays as published.
        if self.update != "sgd" and self.policy.name != "paper":
            self._inner.clip(self.weights)
        self.policy.observe(rates, replay)
        if self.policy.needs_slopes:
            window.slopes.append(slopes(self.groups, self.snapshots.start))
        window.rates.append(rates)
        window.replays.append(replay)
        window.losses.append(None if loss is None else _scalar(loss, rates.device))
        self.snapshots.follow(partial(self.optimizer.step, rates, self.param_groups))
        self._inner.step(self._decay() * coefficient * max(multipliers))
        self.steps += 1
        self._close_if_due(window)
        return loss

    def planned_rates(self, steps: int) -> Tensor:
        """Open a window for updates that the caller makes, and return its rates [steps, groups]."""
        self._open_window()
        return self._plan[:steps].detach()

    def note_updates(self, rates: Tensor, losses: Tensor, window_slopes: Tensor) -> None:
        """Take in those updates, by their rates [T, groups], losses [T] and slopes [T, groups]."""
        kept_slopes = list(window_slopes) if self.policy.needs_slopes else []
        self._open = Window(list(rates), list(losses), kept_slopes, [None] * len(rates))
        self.snapshots.forget_rows()
        self.rates = self._plan[len(rates) - 1]
        self.steps += len(rates)

    def _close_if_due(self, window: Window) -> None:
        if self.steps == self.total_steps:
            self.close_window()
        elif len(window) == self.window and self.closes_own_windows:
            self.close_window()
            # Restart now: the caller's `zero_grad` may come after the next forward pass.
            if self.policy.restarts():
                self._open_window()

    def _has_no_gradient(self) -> bool:
        return not any(w.grad is not None and w.grad.to_dense().any() for w in self.weights)

    def close_window(self) -> None:
        """End the window, even if it is not full: learn from it, or undo it if it diverged."""
        if not self._open:
            return
        window, self._open = self._open, None
        if self.guard.keeps(window):
            self.policy.learn(window)
        else:
            self.state.clear()
            self._inner.forget_moments()
            self.policy.cut()
            self.guard.stop_if_hopeless()

    def _open_window(self) -> Window:
        if self._open is None:
            if self.policy.restarts():
                self.snapshots.restore()
            else:
                self.snapshots.advance()
            if self.policy.forgets_moments():
                self.state.clear()
            self._open = Window()
            self._make_plan()
        return self._open

    def _make_plan(self) -> None:
        self._plan = self.policy.plan(self.window).to(self.weights[0].device)

    def _decay(self) -> float:
        """The linear decay factor, from 1 down to 0; always 1 without `total_steps`."""
        if self.total_steps is None:
            return 1.0
        if self.steps == self.total_steps:
            warn(f"total_steps is {self.total_steps}, so the rates are 0 from this step on")
        return max(0.0, 1 - self.steps / self.total_steps)

    def state_dict(self) -> dict[str, Any]:
        """PyTorch's `state` and `param_groups`, with all that is needed to resume at any step."""
        progress = {
            "rates": self.rates,
            "steps": self.steps,
            "policy": {"name": self.policy.name} | self.policy.state_dict(),
            "guard": self.guard.state_dict(),
            "inner": self._inner.state_dict(),
            "window": None if self._open is None else self._open.state_dict(),
        }
        state = super().state_dict()
        # torch.distributed.checkpoint keeps only PyTorch's two keys. It stores a tuple whole, where
        # it would expect a dict's or a list's layout to be that of a fresh optimiser.
        state["param_groups"][0]["progress"] = (progress,)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        tables = {n for n, weight in enumerate(self.weights) if weight in self.optimizer.tables}
        state = optimizer_state(state_dict, super().state_dict()["param_groups"], tables)
        groups = [dict(group) for group in state["param_groups"]]
        (progress,) = groups[0].pop("progress", [{}])
        if (name := progress.get("policy", {}).get("name")) != self.policy.name:
            source = f"the {name} policy" if name else "another optimiser"
            raise InputError(f"this state was saved by {source}, not the {self.policy.name} policy")
        # A state that was kept as JSON has its numbered keys as strings.
        keys = {str(key): key for group in groups for key in group["params"]}
        moments = {keys[str(key)]: saved for key, saved in state["state"].items()}
        super().load_state_dict({"state": moments, "param_groups": groups})
        self.optimizer.keep_moments_in(self.state)
        self.rates, self.steps = progress["rates"].to(self.weights[0].device), progress["steps"]
        self.policy.load_state_dict(progress["policy"])
        self.guard.load_state_dict(progress["guard"])
        self._inner.load_state_dict(progress.get("inner", []))
        self._open = None
        if progress["window"] is not None:
            self._open = Window.from_state_dict(progress["window"], self.rates)
            self._make_plan()

    def __getstate__(self) -> dict[str, Any]:
        # PyTorch would pickle only its own three attributes. `step` is left out, because a
        # scheduler may have replaced it with a wrapper.
        return {name: value for name, value in vars(self).items() if name != "step"}


class FixedRates(WindowedOptimizer):
    """A PyTorch optimiser with one rate for each layer group, as a baseline.

    A window of updates that ends in a NaN or an infinity is undone, and the rates are cut to a
    third. `update` is `sgd`, `adam`, `adamw`, `rmsprop` or `adadelta`, and the other arguments are
    as for `LearnedRates`.
    """


def _scalar(loss: Any, device: torch.device) -> Tensor:
    return torch.as_tensor(loss).detach().to(device).reshape(())
