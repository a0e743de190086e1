"""Following which rows of an embedding table change."""

import torch
from torch import Tensor


class TrackedWeight:
    """A weight that knows which of its rows were updated, so that a copy needs only those.

    A spare copy is two windows old, so it lacks the rows that changed in those two.
    """

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.forget_rows()

    def forget_rows(self) -> None:
        # The rows that changed in this window and in the one before. None stands for all.
        self._rows: list[Tensor] | None = None
        self._rows_before: list[Tensor] | None = None
        self._version = self.weight._version

    def notice_other_changes(self) -> None:
        """PyTorch counts a tensor's changes, also those that no optimiser made."""
        if self._version != self.weight._version:
            self.forget_rows()

    def note(self, rows: Tensor | None) -> None:
        if rows is None:
            self.forget_rows()
        elif self._rows is not None:
            self._rows.append(rows)
        self._version = self.weight._version

    def changed(self) -> Tensor:
        self.notice_other_changes()
        if not self._rows:
            return self.weight
        self._rows = [self._distinct(self._rows)]
        return self.weight.index_select(0, self._rows[0])

    def _distinct(self, rows: list[Tensor]) -> Tensor:
        is_listed = self.weight.new_zeros(len(self.weight), dtype=torch.bool)
        return is_listed.index_fill_(0, torch.cat(rows), True).nonzero().flatten()

    def save(self, spare: Tensor | None = None) -> Tensor:
        if spare is None:
            self.forget_rows()
            return self.weight.detach().clone()
        self.notice_other_changes()
        if self._rows and self._rows_before:
            rows = self._distinct(self._rows + self._rows_before)
            spare.index_copy_(0, rows, self.weight.index_select(0, rows))
        else:
            spare.copy_(self.weight)
        self._rows_before, self._rows = self._rows, []
        return spare

    def restore(self, saved: Tensor) -> None:
        self.weight.copy_(saved)
        self.forget_rows()
