"""PyTorch's optimisers, with one rate for each layer group and sparse gradients where they can."""

import copy
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from metacl.errors import InputError, unknown
from metacl.rates.groups import ParamGroups

OptimizerName = Literal["sgd", "adam", "adamw", "rmsprop", "adadelta"]

# Each kind's dense optimiser, its sparse optimiser if there is one, and its default rate.
_KINDS: dict[str, tuple[Any, Any, float | None]] = {
    "sgd": (torch.optim.SGD, torch.optim.SGD, None),
    "adam": (torch.optim.Adam, torch.optim.SparseAdam, 1e-3),
    "adamw": (torch.optim.AdamW, None, 1e-3),
    "rmsprop": (torch.optim.RMSprop, None, 1e-3),
    "adadelta": (torch.optim.Adadelta, None, 1.0),
}
_FUSED = ("sgd", "adam", "adamw")
# What a parameter group may set for one of these rules or another.
_SETTINGS = {"weight_decay", "decoupled_weight_decay", "maximize", "eps", "betas", "amsgrad"}
_SETTINGS |= {"momentum", "dampening", "nesterov", "alpha", "centered", "rho"}


def initial_rates(
    kind: str, initial: float | Sequence[float] | None, groups: ParamGroups
) -> list[float]:
    """One rate for each group. SGD's default is the paper's: evenly from 7e-3 down to 4e-3.

    A group's own `lr` comes first, and is taken out of it. One of 0 stays, and freezes the group.
    """
    if kind not in _KINDS:
        raise unknown("optimiser", kind, _KINDS)
    if initial is None:
        initial = _KINDS[kind][2] or np.linspace(7e-3, 4e-3, len(groups)).tolist()
    rates = list(initial) if isinstance(initial, Sequence) else [initial] * len(groups)
    if len(rates) != len(groups):
        names = ", ".join(group["name"] for group in groups)
        raise InputError(
            f"there are {len(rates)} initial rates for {len(groups)} layer groups: {names}"
        )
    pairs = zip(groups, rates, strict=True)
    return [float(group.pop("lr") if group.get("lr") else rate) for group, rate in pairs]


class GroupedOptimizer:
    """Updates each layer group at the rate that is passed for it.

    Args:
        groups: the parameter groups. One with `weight_decay` or `amsgrad` gets dense gradients.
        model: is searched for sparse embedding tables. All other sparse gradients are made dense.

    Attributes:
        defaults: the settings of the update rule that a parameter group may change.
    """

    def __init__(self, kind: str, groups: ParamGroups, model: nn.Module | None) -> None:
        dense_kind, sparse_kind, _ = _KINDS[kind]
        lookups = sparse_tables(model) if model is not None and sparse_kind else []
        tables: set[Tensor] = {lookup.weight for lookup in lookups if not lookup.weight.is_mps}
        for group in groups:
            if group.get("weight_decay") or group.get("amsgrad"):
                tables -= set(group["params"])

        def part(is_sparse: bool) -> ParamGroups:
            return [
                {"params": [w for w in group["params"] if (w in tables) == is_sparse]}
                for group in groups
            ]

        self._is_fused = kind in _FUSED
        options = {"fused": True} if self._is_fused else {}
        if kind == "adam":
            options["decoupled_weight_decay"] = True
        self.dense = dense_kind(part(False), **options)
        self.parts = [self.dense, *([sparse_kind(part(True))] if tables else [])]
        self.defaults = {
            key: self.dense.defaults[key] for key in _SETTINGS & {*self.dense.defaults}
        }
        for group in groups:
            for key in sorted(_SETTINGS - {*self.defaults}):
                if group.get(key):
                    raise InputError(f"the group {group['name']!r} sets {key}, which {kind} lacks")
        self._follow(groups)

    def _follow(self, groups: ParamGroups) -> None:
        for optimizer in self.parts:
            for own, group in zip(optimizer.param_groups, groups, strict=True):
                own.update({key: group.get(key, usual) for key, usual in self.defaults.items()})

    def step(self, rates: Tensor, groups: ParamGroups) -> None:
        """Update at the `rates` [groups], with the settings that the groups have now."""
        for group in self.dense.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    weight.grad = weight.grad.to_dense()
        # Fused optimisers accept a rate as a tensor on the device, which avoids a sync.
        by_group = rates.tolist() if rates.is_cpu else rates.unbind()
        self._follow(groups)
        for optimizer in self.parts:
            for own, rate in zip(optimizer.param_groups, by_group, strict=True):
                own["lr"] = rate
            optimizer.step()

    def allocate_moments(self, groups: ParamGroups) -> None:
        """Take a step on gradients of zero that changes no weight and is not counted."""
        self.step(torch.zeros(len(groups)), groups)
        for saved in self.dense.state.values():
            if "step" in saved:
                saved["step"] *= 0

    def numbers_by_part(self, weights: Sequence[Tensor]) -> list[list[int]]:
        """For the dense and any sparse optimiser, the positions of its weights in `weights`."""
        numbers = {weight: number for number, weight in enumerate(weights)}
        return [
            [numbers[weight] for group in part.param_groups for weight in group["params"]]
            for part in self.parts
        ]

    def keep_moments_in(self, state: dict[Tensor, Any]) -> None:
        """Make the inner optimisers keep their moments in the outer optimiser's `state`."""
        for optimizer in self.parts:
            optimizer.state = state
        if self._is_fused:
            for weight, saved in state.items():
                if isinstance(saved.get("step"), Tensor):
                    saved["step"] = saved["step"].to(weight.device)


def sparse_tables(model: nn.Module) -> list[nn.Embedding | nn.EmbeddingBag]:
    lookups = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
    return [lookup for lookup in lookups if lookup.sparse]


def moments(optimizer: torch.optim.Optimizer) -> list[Any]:
    """An optimiser's state without its settings, whose keys change between PyTorch releases."""
    return list(optimizer.state_dict()["state"].items())


def load_moments(optimizer: torch.optim.Optimizer, saved: list[Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(copy.deepcopy(saved))})
