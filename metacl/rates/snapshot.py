"""Copies of a model's weights to go back to."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor, nn


class Snapshots:
    """The weights at the start of this window and at the start of the one before.

    Given a module, it keeps the buffers too. Nothing is copied before the first window, because
    trainers such as Hugging Face's move or load the model after its optimiser is made.

    Attributes:
        start: for each live tensor, its copy from the start of this window.
    """

    def __init__(self, model: nn.Module | Iterable[Tensor]) -> None:
        self._model = model
        self.start: dict[Tensor, Tensor] = {}
        self._earlier: dict[Tensor, Tensor] = {}

    @cached_property
    def _live(self) -> list[Tensor]:
        if not isinstance(self._model, nn.Module):
            return list(self._model)
        saved = self._model.state_dict(keep_vars=True).values()
        changing = (t for t in saved if t.requires_grad or not isinstance(t, nn.Parameter))
        return list(dict.fromkeys(changing))

    @torch.no_grad()
    def advance(self) -> None:
        """Start a window at the present weights."""
        if not self.start:
            self.load_state_dict(self._live * 2)
            return
        self.start, self._earlier = self._earlier, self.start
        _copy(self._live, self.start.values())

    @torch.no_grad()
    def restore(self, earlier: bool = False) -> None:
        """Put back the weights from the start of this window, or of the one before."""
        if earlier:
            _copy(self._earlier.values(), self.start.values())
        _copy(self.start.values(), self._live)

    def state_dict(self) -> list[Tensor]:
        return [*self.start.values(), *self._earlier.values()]

    def load_state_dict(self, state: list[Tensor]) -> None:
        half = len(state) // 2
        self.start, self._earlier = (
            copies_for(self._live, saved) if state else {} for saved in (state[:half], state[half:])
        )


def _copy(sources: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)


@torch.no_grad()
def copies_for(live: Iterable[Tensor], values: Iterable[Tensor]) -> dict[Tensor, Tensor]:
    """For each live tensor, a copy of its value that has its device and type."""
    return {t: torch.empty_like(t).copy_(value) for t, value in zip(live, values, strict=True)}
