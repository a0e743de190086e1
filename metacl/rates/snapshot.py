"""Copies of a model's weights to go back to."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from metacl.rates.tracked_weight import TrackedWeight


class Snapshots:
    """The weights at the start of this window and at the start of the one before.

    Given a module, it keeps the buffers and any extra state too. Nothing is copied before the first
    window, because trainers such as Hugging Face's move or load the model after its optimiser is
    made. Of an embedding table, it copies only the rows that changed.
    """

    def __init__(self, model: nn.Module | Iterable[Tensor]) -> None:
        self._model = model
        self._start: list[Any] = []
        self._earlier: list[Any] = []

    @cached_property
    def _places(self) -> list["TrackedWeight | _Buffer | _ExtraState"]:
        """All that training may change, in the order of the model's `state_dict`."""
        if not isinstance(self._model, nn.Module):
            return [TrackedWeight(weight) for weight in self._model]
        places: dict[Any, TrackedWeight | _Buffer | _ExtraState] = {}
        for module in self._model.modules():
            for weight in module.parameters(recurse=False):
                if weight.requires_grad:
                    places.setdefault(weight, TrackedWeight(weight))
            for name, buffer in module._buffers.items():
                if name not in module._non_persistent_buffers_set:
                    key = (module, name) if buffer is None else buffer
                    places.setdefault(key, _Buffer(module, name))
            if type(module).get_extra_state is not nn.Module.get_extra_state:
                places[module] = _ExtraState(module)
        return list(places.values())

    @cached_property
    def _weights(self) -> list[TrackedWeight]:
        return [place for place in self._places if isinstance(place, TrackedWeight)]

    def follow(self, update: Callable[[], dict[Tensor, Tensor]]) -> None:
        """Make an update, which returns the rows that it changed of any tables."""
        for place in self._weights:
            place.notice_other_changes()
        changed = update()
        for place in self._weights:
            place.note(changed.get(place.weight))

    def forget_rows(self) -> None:
        """Take it that every row of every weight has changed."""
        for place in self._weights:
            place.forget_rows()

    def changed_weights(self) -> list[Tensor]:
        """Each weight, or at least the rows of it that this window changed."""
        return [place.changed() for place in self._weights]

    @property
    def start(self) -> dict[Tensor, Tensor]:
        """For each weight, its copy from the start of this window."""
        pairs = zip(self._places, self._start, strict=True)
        return {place.weight: saved for place, saved in pairs if isinstance(place, TrackedWeight)}

    @torch.no_grad()
    def advance(self) -> None:
        """Start a window at the present weights."""
        if not self._start:
            self._start, self._earlier = ([p.save() for p in self._places] for _ in range(2))
            return
        spare, self._earlier = self._earlier, self._start
        self._start = [place.save(old) for place, old in zip(self._places, spare, strict=True)]

    @torch.no_grad()
    def restore(self, earlier: bool = False) -> None:
        """Put back the weights from the start of this window, or of the one before."""
        for place, saved in zip(
            self._places, self._earlier if earlier else self._start, strict=True
        ):
            place.restore(saved)
        if earlier:
            self._start = [p.save(old) for p, old in zip(self._places, self._start, strict=True)]

    def state_dict(self) -> list[Any]:
        return [*self._start, *self._earlier]

    @torch.no_grad()
    def load_state_dict(self, state: list[Any]) -> None:
        half = len(state) // 2
        self._start, self._earlier = self._own(state[:half]), self._own(state[half:])
        if state:
            self.forget_rows()

    def _own(self, saved: list[Any]) -> list[Any]:
        """Copies of loaded values, on the model's device."""
        if not saved:
            return []
        present = [place.save() for place in self._places]
        if len(saved) < len(present):
            # Releases up to 0.2 saved nothing for a buffer that is None.
            values = iter(saved)
            saved = [None if now is None else next(values) for now in present]
        return [
            value.to(now, copy=True) if isinstance(now, Tensor) else copy.deepcopy(value)
            for value, now in zip(saved, present, strict=True)
        ]


class _Buffer:
    """A buffer is found by its name, since `self.mean = ...` puts another tensor there."""

    def __init__(self, module: nn.Module, name: str) -> None:
        self.module, self.name = module, name
        self._first = getattr(module, name)

    def save(self, spare: Tensor | None = None) -> Tensor | None:
        buffer = getattr(self.module, self.name)
        return None if buffer is None else buffer.detach().clone()

    def restore(self, saved: Tensor | None) -> None:
        buffer = getattr(self.module, self.name)
        if saved is not None and buffer is self._first and buffer.shape == saved.shape:
            buffer.copy_(saved)  # other modules may share it
        else:
            setattr(self.module, self.name, None if saved is None else saved.clone())


class _ExtraState:
    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def save(self, spare: Any = None) -> Any:
        return copy.deepcopy(self.module.get_extra_state())

    def restore(self, saved: Any) -> None:
        self.module.set_extra_state(copy.deepcopy(saved))
