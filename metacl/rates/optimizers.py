"""PyTorch's optimisers, with one rate for each layer group and sparse gradients where they can."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from metacl.errors import InputError, unknown

OptimizerName = Literal["sgd", "adam", "adamw", "rmsprop", "adadelta"]
Groups = dict[str, list[nn.Parameter]]

# For dense weights, for sparse ones if there is such a form, and the usual rate.
_KINDS: dict[str, tuple[Any, Any, float | None]] = {
    "sgd": (torch.optim.SGD, torch.optim.SGD, None),
    "adam": (torch.optim.Adam, torch.optim.SparseAdam, 1e-3),
    "adamw": (torch.optim.AdamW, None, 1e-3),
    "rmsprop": (torch.optim.RMSprop, None, 1e-3),
    "adadelta": (torch.optim.Adadelta, None, 1.0),
}
_FUSED = ("sgd", "adam", "adamw")


def initial_rates(
    kind: str, initial: float | Sequence[float] | None, groups: Sequence[str]
) -> list[float]:
    """One rate for each group. SGD's default is the paper's: evenly from 7e-3 down to 4e-3."""
    if kind not in _KINDS:
        raise unknown("optimiser", kind, _KINDS)
    if initial is None:
        initial = _KINDS[kind][2] or np.linspace(7e-3, 4e-3, len(groups)).tolist()
    rates = list(initial) if isinstance(initial, Sequence) else [initial] * len(groups)
    if len(rates) != len(groups):
        raise InputError(
            f"there are {len(rates)} initial rates for {len(groups)} layer groups: "
            + ", ".join(groups)
        )
    return rates


class GroupedOptimizer:
    """Updates each layer group at the rate that is passed for it."""

    def __init__(self, kind: str, model: nn.Module, groups: Groups, allow_sparse: bool) -> None:
        dense_kind, sparse_kind, _ = _KINDS[kind]
        lookups = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
        tables = {lookup.weight for lookup in lookups if lookup.sparse and not lookup.weight.is_mps}
        sparse = tables if sparse_kind and allow_sparse else set()
        self._to_densify = tables - sparse

        def part(is_sparse: bool) -> list[dict[str, Any]]:
            return [
                {"params": [weight for weight in weights if (weight in sparse) == is_sparse]}
                for weights in groups.values()
            ]

        self.dense = dense_kind(part(False), **({"fused": True} if kind in _FUSED else {}))
        self._parts = [self.dense, *([sparse_kind(part(True))] if sparse else [])]

    def step(self, rates: Tensor) -> None:
        """[groups]. Fused optimisers read a rate on the device, so nothing waits for it."""
        for table in self._to_densify:
            if table.grad is not None:
                table.grad = table.grad.to_dense()
        by_group = rates.tolist() if rates.is_cpu else rates.unbind()
        for optimizer in self._parts:
            for group, rate in zip(optimizer.param_groups, by_group, strict=True):
                group["lr"] = rate
            optimizer.step()

    def reset(self) -> None:
        """Forget the moments."""
        for optimizer in self._parts:
            optimizer.state.clear()

    def state_dict(self) -> list[Any]:
        return [moments(optimizer) for optimizer in self._parts]

    def load_state_dict(self, state: list[Any]) -> None:
        for optimizer, saved in zip(self._parts, state, strict=True):
            load_moments(optimizer, saved)


def moments(optimizer: torch.optim.Optimizer) -> list[Any]:
    """An optimiser's state without its settings, whose keys change between PyTorch releases."""
    return list(optimizer.state_dict()["state"].items())


def load_moments(optimizer: torch.optim.Optimizer, saved: list[Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(saved)})
