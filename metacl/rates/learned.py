"""Rates that an LSTM learns for each layer: Algorithm 1 and equations 10 to 13 of MetaCLSLR."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from metacl.errors import InputError
from metacl.rates.fixed import CUT, FixedRates
from metacl.rates.hypergradients import Unroller, first_order, slopes
from metacl.rates.meta_learner import Memory, RateLSTM
from metacl.rates.optimizers import load_moments, moments

# A loss this many times the usual one is a divergence, if the window's own updates caused it.
_SPIKE = 3.0


class LearnedRates(FixedRates):
    """An optimiser that learns its own rate for each layer group.

        rates = LearnedRates(model)
        for ...:
            rates.zero_grad()
            loss = ...
            loss.backward()
            rates.step(loss, coefficient)

    After each window the LSTM is trained to lower the window's summed loss. A window whose loss
    explodes is undone instead, and the rates are cut.

    Args:
        update: the rates drive `sgd` or `adam`.
        mode: `online` keeps the learner. `restart`, as in the paper, starts each window from the
            same weights; `zero_grad` restores them, so call it before the forward pass.
        gradient: `first-order`, or `exact`, which needs `replay` in each `step`.
        warmup: steps at the initial rates before learning begins; `restart` starts from their end.
        hidden: the LSTM's size; 0 learns the rates with no LSTM.
        meta_rate: about how far a rate's logarithm can move in one window.

    Attributes:
        hypergradient: [T, groups] the derivative of the latest window's summed loss by the
            logarithm of each step's and layer's rate.
    """

    def __init__(
        self,
        model: nn.Module,
        update: Literal["sgd", "adam"] = "sgd",
        initial: float | Sequence[float] | None = None,
        window: int = 10,
        mode: Literal["online", "restart"] = "online",
        gradient: Literal["first-order", "exact"] = "first-order",
        warmup: int = 0,
        hidden: int = 100,
        meta_rate: float = 0.1,
    ) -> None:
        self.restarts, self.exact = mode == "restart", gradient == "exact"
        # The replay must be the very updates that were made, and higher has no sparse Adam.
        super().__init__(model, update, initial, window, allow_sparse=not self.exact)
        if not ((self.rates > 0) & (self.rates < 1)).all():
            raise InputError("learned rates are a sigmoid's output: start them between 0 and 1")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.meta_learner = RateLSTM(self.rates.cpu(), hidden)
        # Adam moves all of a row's weights at once, so each gets a share of the bias's step.
        bias = self.meta_learner.bias
        rest = [weight for weight in self.meta_learner.parameters() if weight is not bias]
        self._meta_optimizer = torch.optim.Adam(
            [{"params": [bias]}, {"params": rest, "lr": meta_rate / 10 / max(hidden, 1) ** 0.5}],
            lr=meta_rate,
            betas=(0.5, 0.99),
            fused=True,
        )
        self._memory = self.meta_learner.start
        self._warmup_left = warmup
        self._has_anchor = False
        self.hypergradient = torch.zeros(0, len(self.groups))
        self._first_loss = self._usual_loss = math.nan

    def _begin(self) -> None:
        if self._has_anchor:
            self.snapshots.restore()
        else:
            self.snapshots.advance()
        if self.restarts and self._warmup_left <= 0:
            self._has_anchor = True
            self.optimizer.reset()
            self._memory = self.meta_learner.start
        with torch.enable_grad():
            self._plan, self._memories = self.meta_learner(self._memory, self.window)
        self._planned_rates = self._plan.detach().to(self.rates)
        self._slopes: list[Tensor] = []
        self._replays: list[tuple[Callable[[], Tensor], Tensor]] = []
        unroll = self.exact and self._warmup_left <= 0
        self._unroller = Unroller(self.model, self.optimizer.dense) if unroll else None

    def _before_update(self, coefficient: Tensor | float, replay: Any) -> None:
        self.rates = self._planned_rates[len(self._slopes)]
        self._slopes.append(slopes(self.groups, self.snapshots.start))
        if self._unroller:
            if replay is None:
                raise InputError("exact hypergradients need step(loss, coefficient, replay)")
            self._replays.append((replay, self.rates * coefficient))

    def _is_sane(self, loss: Tensor) -> bool:
        return bool(loss.isfinite()) and not loss > self._spike_level()

    def _spike_level(self) -> float:
        return _SPIKE * max(abs(self._first_loss), abs(self._usual_loss))

    def _diverged(self, losses: Tensor) -> bool:
        if math.isnan(self._first_loss):
            self._first_loss = self._usual_loss = float(losses[0])
        # A task that is merely hard has a high loss but no slope: it is no worse than at the start.
        caused = torch.stack(self._slopes).sum(1).cpu() > losses / 2
        return bool(((losses > self._spike_level()) & caused).any())

    def _accept(self, losses: Tensor) -> None:
        steps = len(losses)
        self._usual_loss += 0.2 * (float(losses.mean()) - self._usual_loss)
        self._memory = Memory(*(part.detach() for part in self._memories[steps - 1]))
        if self._warmup_left > 0:
            self._warmup_left -= steps
        elif steps > 1:
            self.hypergradient = self._differentiate_window()
            self._teach(self.hypergradient)

    def _differentiate_window(self) -> Tensor:
        if self._unroller is None:
            return first_order(torch.stack(self._slopes).float().cpu())
        replays, rates = zip(*self._replays, strict=True)
        return self._unroller.exact(replays, torch.stack(rates)).float().cpu()

    def _teach(self, hypergradient: Tensor) -> None:
        # Its size varies by orders of magnitude between layers and windows; its direction counts.
        direction = (hypergradient / hypergradient.sum(0).abs()).nan_to_num(0, 0, 0).clamp(-1, 1)
        self._meta_optimizer.zero_grad()
        self._plan.backward(
            torch.nn.functional.pad(direction, (0, 0, 0, self.window - len(direction)))
            / self._plan.detach().clamp(min=1e-30)
        )
        self._meta_optimizer.step()

    @torch.no_grad()
    def _cut(self) -> None:
        self.meta_learner.bias.sub_(math.log(CUT))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "meta_learner": self.meta_learner.state_dict(),
            "meta_optimizer": moments(self._meta_optimizer),
            "memory": self._memory,
            "progress": [self._warmup_left, self._has_anchor, self._first_loss, self._usual_loss],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.meta_learner.load_state_dict(state["meta_learner"])
        load_moments(self._meta_optimizer, state["meta_optimizer"])
        self._memory = Memory(*state["memory"])
        self._warmup_left, self._has_anchor, self._first_loss, self._usual_loss = state["progress"]
