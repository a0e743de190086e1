"""Updating only the rows of an embedding table that its sparse gradient has."""

from typing import Any

import torch
from torch import Tensor

Moments = dict[str, Any]

# With one of these settings a row moves even when it has no gradient, so every row is updated.
_MOVES_EVERY_ROW = ("weight_decay", "momentum", "centered", "amsgrad")
# RMSProp's and Adadelta's settings for how much of their moments is left after a step.
_FADES = ("alpha", "rho")
_LAST_STEPS = "last_steps"


def has_row_gradient(table: Tensor, settings: dict[str, Any]) -> bool:
    is_sparse = table.grad is not None and table.grad.is_sparse
    return is_sparse and not any(map(settings.get, _MOVES_EVERY_ROW))


class RowUpdate:
    """One step on some rows of a table. A dense optimiser takes it on `weights` and `moments`.

    RMSProp and Adadelta give exactly their dense result, since a row's moments catch up on the
    steps that it missed. Adam is lazy, as `SparseAdam` is: it leaves the other rows alone.

    Args:
        saved: the moments of the whole table, which `write_back` updates.
        settings: those of the table's parameter group.

    Attributes:
        rows: [R] the rows' numbers, or None for all of them.
        weights: [R, D] those rows, with their gradient.
        moments: theirs.
    """

    def __init__(self, table: Tensor, saved: Moments, settings: dict[str, Any]) -> None:
        assert table.grad is not None
        self.table, self._saved = table, saved
        self.rows: Tensor | None = None
        if has_row_gradient(table, settings):
            sparse = table.grad.coalesce()
            self.rows, gradient = sparse.indices()[0], sparse.values()
        else:
            gradient = table.grad.to_dense()
        self.weights = self._gather(table.detach())
        self.weights.grad = gradient
        self._step = float(saved.get("step", 0))
        self.moments = {name: self._gather(saved[name]) for name in saved.keys() - {"step"}}
        last_steps = self.moments.pop(_LAST_STEPS, None)
        self._fade = next((settings[name] for name in _FADES if name in settings), None)
        if last_steps is not None and self._fade is not None:
            left = self._fade ** (self._step - last_steps).clamp(min=0)[:, None]
            for moment in self.moments.values():
                moment.mul_(left)
        if "step" in saved:
            self.moments["step"] = torch.tensor(self._step, device=table.device)

    def _gather(self, whole: Tensor) -> Tensor:
        return whole.to_dense() if self.rows is None else whole.index_select(0, self.rows)

    def _for_each_row(self, step: float) -> Tensor:
        return torch.full([len(self.table)], step, device=self.table.device)

    def write_back(self) -> None:
        table, saved, moments = self.table, self._saved, dict(self.moments)
        if "step" in moments:
            saved["step"] = moments.pop("step")
        if self.rows is None:
            saved.update(moments)
            if self._fade is not None:
                saved[_LAST_STEPS] = self._for_each_row(self._step + 1)
            return
        table.index_copy_(0, self.rows, self.weights)
        for name, moment in moments.items():
            if name not in saved:
                saved[name] = torch.zeros_like(table)
            saved[name].index_copy_(0, self.rows, moment)
        if self._fade is not None:
            if _LAST_STEPS not in saved:
                saved[_LAST_STEPS] = self._for_each_row(self._step)
            saved[_LAST_STEPS].index_fill_(0, self.rows, self._step + 1)
