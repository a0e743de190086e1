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
Groups = dict[str, list[nn.Parameter]]

# Each kind's dense optimiser, its sparse optimiser if there is one, and its default rate.
_KINDS: dict[str, tuple[Any, Any, float | None]] = {
    "sgd": (torch.optim.SGD, torch.optim.SGD, None),
    "adam": (torch.optim.Adam, torch.optim.SparseAdam, 1e-3),
    "adamw": (torch.optim.AdamW, None, 1e-3),
    "rmsprop": (torch.optim.RMSprop, None, 1e-3),
    "adadelta": (torch.optim.Adadelta, None, 1.0),
}
_FUSED = ("sgd", "adam", "adamw")
_SETTINGS = {"weight_decay", "momentum", "betas", "eps"}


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
    """Updates each layer group at the rate that is passed for it.

    Args:
        groups: the parameter groups. One with a `weight_decay` always gets dense gradients.
        model: is searched for sparse embedding tables. All other sparse gradients are made dense.

    Attributes:
        defaults: the settings of the update rule that a parameter group may change.
    """

    def __init__(self, kind: str, groups: ParamGroups, model: nn.Module | None) -> None:
        dense_kind, sparse_kind, _ = _KINDS[kind]
        tables = _sparse_tables(model) if model is not None and sparse_kind else set()
        tables -= {w for group in groups if group.get("weight_decay") for w in group["params"]}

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

    def step(self, rates: Tensor, groups: ParamGroups) -> None:
        """Update at the `rates` [groups], with the settings that the groups have now."""
        for group in self.dense.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    weight.grad = weight.grad.to_dense()
        # Fused optimisers accept a rate as a tensor on the device, which avoids a sync.
        by_group = rates.tolist() if rates.is_cpu else rates.unbind()
        for optimizer in self.parts:
            for own, group, rate in zip(optimizer.param_groups, groups, by_group, strict=True):
                own.update({key: group[key] for key in self.defaults}, lr=rate)
            optimizer.step()

    def keep_moments_in(self, state: dict[Tensor, Any]) -> None:
        """Make the inner optimisers keep their moments in the outer optimiser's `state`."""
        for optimizer in self.parts:
            optimizer.state = state
        if self._is_fused:
            for weight, saved in state.items():
                if isinstance(saved.get("step"), Tensor):
                    saved["step"] = saved["step"].to(weight.device)


def _sparse_tables(model: nn.Module) -> set[Tensor]:
    lookups = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
    return {lookup.weight for lookup in lookups if lookup.sparse and not lookup.weight.is_mps}


def moments(optimizer: torch.optim.Optimizer) -> list[Any]:
    """An optimiser's state without its settings, whose keys change between PyTorch releases."""
    return list(optimizer.state_dict()["state"].items())


def load_moments(optimizer: torch.optim.Optimizer, saved: list[Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(copy.deepcopy(saved))})
