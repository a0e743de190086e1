"""The guard: it judges each window of updates, and undoes one that diverged."""

import math
from typing import Any

import torch
from torch import Tensor

from metacl.errors import InputError
from metacl.rates.snapshot import Snapshots
from metacl.rates.window import Window

# A loss this many times the usual one is a spike.
_SPIKE = 3.0
_MOST_UNDONE_IN_A_ROW = 12


class Guard:
    """Undoes a window that gave a NaN or an infinity.

    If the window has losses and slopes, it also undoes one whose own updates made the loss spike.

    Attributes:
        undone: how many windows have been undone.
    """

    def __init__(self, snapshots: Snapshots) -> None:
        self.snapshots = snapshots
        self.undone = self._undone_in_a_row = 0
        self._first_loss = self._usual_loss = math.nan

    def keeps(self, window: Window) -> bool:
        """Whether the window's updates are kept. If not, the weights have been restored."""
        given = [loss for loss in window.losses if loss is not None]
        losses = torch.stack(given).float().cpu() if len(given) == len(window) else None
        is_finite = self._weights_are_finite() and (losses is None or losses.isfinite().all())
        if is_finite and (losses is None or not self._caused_a_spike(losses, window.slopes)):
            self._undone_in_a_row = 0
            if losses is not None:
                self._usual_loss += 0.2 * (float(losses.mean()) - self._usual_loss)
            return True
        # If the first loss was already bad, the previous window's last update did the damage, so go
        # back one window further. Without losses, that cannot be ruled out.
        began_well = losses is not None and losses[0].isfinite() and not self._is_spike(losses[0])
        self.snapshots.restore(earlier=not began_well)
        self.undone += 1
        self._undone_in_a_row += 1
        return False

    def stop_if_hopeless(self) -> None:
        if self._undone_in_a_row == _MOST_UNDONE_IN_A_ROW:
            raise InputError(
                f"training diverged {_MOST_UNDONE_IN_A_ROW} times in a row, though the rates were "
                "cut each time; lower rates.initial, or the learner's inner rate if it has one"
            )

    @torch.no_grad()
    def _weights_are_finite(self) -> bool:
        # The sum of healthy fp16 weights could overflow in their own type.
        changed = self.snapshots.changed_weights()
        sums = [w.sum(dtype=torch.promote_types(w.dtype, torch.float32)) for w in changed]
        return bool(torch.stack(sums).sum().isfinite())

    def _is_spike(self, losses: Tensor) -> Tensor:
        return losses > _SPIKE * max(abs(self._first_loss), abs(self._usual_loss))

    def _caused_a_spike(self, losses: Tensor, slopes: list[Tensor]) -> bool:
        if not slopes:
            return False
        if math.isnan(self._first_loss):
            self._first_loss = self._usual_loss = float(losses[0])
        # A task that is merely hard has a high loss but a small slope, which means that the weights
        # at the window's start would have done no better on it.
        is_caused = torch.stack(slopes).sum(1).cpu() > losses / 2
        return bool((self._is_spike(losses) & is_caused).any())

    def state_dict(self) -> dict[str, Any]:
        return {
            "snapshots": self.snapshots.state_dict(),
            "undone": [self.undone, self._undone_in_a_row],
            "losses": [self._first_loss, self._usual_loss],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.snapshots.load_state_dict(state["snapshots"])
        self.undone, self._undone_in_a_row = state["undone"]
        self._first_loss, self._usual_loss = state["losses"]
