"""Copies of a model's weights to go back to."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn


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
    def _places(self) -> list["_Weight | _Buffer | _ExtraState"]:
        """All that training may change, in the order of the model's `state_dict`."""
        if not isinstance(self._model, nn.Module):
            return [_Weight(weight) for weight in self._model]
        places: dict[Any, _Weight | _Buffer | _ExtraState] = {}
        for module in self._model.modules():
            for weight in module.parameters(recurse=False):
                if weight.requires_grad:
                    places.setdefault(weight, _Weight(weight))
            for name, buffer in module._buffers.items():
                if name not in module._non_persistent_buffers_set:
                    key = (module, name) if buffer is None else buffer
                    places.setdefault(key, _Buffer(module, name))
            if type(module).get_extra_state is not nn.Module.get_extra_state:
                places[module] = _ExtraState(module)
        return list(places.values())

    @cached_property
    def _weights(self) -> list["_Weight"]:
        return [place for place in self._places if isinstance(place, _Weight)]

    def follow(self, update: Callable[[], dict[Tensor, Tensor]]) -> None:
        """Make an update, which returns the rows that it changed of any tables."""
        for place in self._weights:
            place.notice_other_changes()
        changed = update()
        for place in self._weights:
            place.note(changed.get(place.weight))

    def changed_weights(self) -> list[Tensor]:
        """Each weight, or at least the rows of it that this window changed."""
        return [place.changed() for place in self._weights]

    @property
    def start(self) -> dict[Tensor, Tensor]:
        """For each weight, its copy from the start of this window."""
        pairs = zip(self._places, self._start, strict=True)
        return {place.weight: saved for place, saved in pairs if isinstance(place, _Weight)}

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
            for place in self._weights:
                place.forget_rows()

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


class _Weight:
    """A spare copy is two windows old, so it lacks the rows that changed in those two."""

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
