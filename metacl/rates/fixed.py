"""Updates in windows, so that a window that diverges can be undone."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from metacl.errors import InputError
from metacl.learners import layer_groups
from metacl.rates.optimizers import GroupedOptimizer, OptimizerName, initial_rates
from metacl.rates.snapshot import Snapshots

CUT = 3.0
_MOST_UNDONE_IN_A_ROW = 12


class FixedRates:
    """An optimiser with one rate for each layer group, used like one of PyTorch's.

    A window of updates that ends in a NaN or an infinity is undone, and the rates are cut to a
    third. Nothing else interferes, so it serves as a baseline.

    Args:
        model: already on its device.
        update: `sgd`, `adam`, `adamw`, `rmsprop` or `adadelta`.
        initial: one rate, or one for each layer group.
        window: the updates in a window.
        allow_sparse: let SGD and Adam update only the embedding rows that have a gradient.

    Attributes:
        groups: the layer groups' parameters, by name.
        rates: [groups] the latest rates, before any coefficient.
        undone: how many windows have been undone.
    """

    def __init__(
        self,
        model: nn.Module,
        update: OptimizerName = "sgd",
        initial: float | Sequence[float] | None = None,
        window: int = 10,
        allow_sparse: bool = True,
    ) -> None:
        self.model, self.update, self.window = model, update, window
        self.groups = layer_groups(model)
        if not self.groups:
            raise InputError("the learner has no trainable parameters")
        self.weights = [weight for group in self.groups.values() for weight in group]
        rates = initial_rates(update, initial, list(self.groups))
        self.rates = torch.tensor(rates, device=self.weights[0].device)
        self.optimizer = GroupedOptimizer(update, model, self.groups, allow_sparse)
        self.snapshots = Snapshots(model)
        self.undone = self._undone_in_a_row = 0
        self._is_open = False
        self._losses: list[Tensor] = []

    def zero_grad(self) -> None:
        self._open_window()
        for weight in self.weights:
            weight.grad = None

    def step(
        self,
        loss: Tensor,
        coefficient: Tensor | float = 1.0,
        replay: Callable[[], Tensor] | None = None,
    ) -> None:
        """Update the weights from their gradients, at the rates times the task's coefficient.

        `replay` computes this step's loss again; only exact hypergradients call it.
        """
        self._open_window()
        self._before_update(coefficient, replay)
        self._losses.append(loss.detach())
        self.optimizer.step(self.rates * coefficient)
        if len(self._losses) == self.window:
            self.close_window()

    def close_window(self) -> None:
        """Judge the updates since the last window, without waiting for this one to fill."""
        if not self._losses:
            return
        losses = torch.stack(self._losses).float().cpu()
        self._losses, self._is_open = [], False
        with torch.no_grad():
            total = torch.stack([weight.sum() for weight in self.weights]).sum()
        if losses.isfinite().all() and total.isfinite() and not self._diverged(losses):
            self._undone_in_a_row = 0
            self._accept(losses)
            return
        # If its first loss was bad already, the last update of the window before did the damage.
        self.snapshots.restore(earlier=not self._is_sane(losses[0]))
        self.optimizer.reset()
        self._cut()
        self.undone += 1
        self._undone_in_a_row += 1
        if self._undone_in_a_row == _MOST_UNDONE_IN_A_ROW:
            raise InputError(
                f"training diverged {_MOST_UNDONE_IN_A_ROW} times in a row, though the rates were "
                "cut each time; lower rates.initial, or the learner's inner rate if it has one"
            )

    def state_dict(self) -> dict[str, Any]:
        """The state between two windows."""
        return {
            "rates": self.rates,
            "optimizer": self.optimizer.state_dict(),
            "snapshots": self.snapshots.state_dict(),
            "undone": [self.undone, self._undone_in_a_row],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rates = state["rates"].to(self.rates)
        self.optimizer.load_state_dict(state["optimizer"])
        self.snapshots.load_state_dict(state["snapshots"])
        self.undone, self._undone_in_a_row = state["undone"]

    def _open_window(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._begin()

    # What LearnedRates changes.

    def _begin(self) -> None:
        self.snapshots.advance()

    def _before_update(self, coefficient: Tensor | float, replay: Any) -> None:
        pass

    def _is_sane(self, loss: Tensor) -> bool:
        return bool(loss.isfinite())

    def _diverged(self, losses: Tensor) -> bool:
        return False

    def _accept(self, losses: Tensor) -> None:
        pass

    def _cut(self) -> None:
        self.rates = self.rates / CUT
