"""PyTorch's optimisers, with one rate for each layer group and sparse gradients where they can."""

import copy
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from metacl.errors import InputError, unknown
from metacl.rates.groups import ParamGroups
from metacl.rates.row_updates import RowUpdate, has_row_gradient

OptimizerName = Literal["sgd", "adam", "adamw", "rmsprop", "adadelta"]

# Each kind's optimiser and its default rate.
_KINDS: dict[str, tuple[Any, float | None]] = {
    "sgd": (torch.optim.SGD, None),
    "adam": (torch.optim.Adam, 1e-3),
    "adamw": (torch.optim.AdamW, 1e-3),
    "rmsprop": (torch.optim.RMSprop, 1e-3),
    "adadelta": (torch.optim.Adadelta, 1.0),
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
        initial = _KINDS[kind][1] or np.linspace(7e-3, 4e-3, len(groups)).tolist()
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
        model: is searched for sparse embedding tables, of which only the rows in use are updated.
            All other sparse gradients are made dense.

    Attributes:
        defaults: the settings of the update rule that a parameter group may change.
        tables: the sparse tables.
    """

    def __init__(self, kind: str, groups: ParamGroups, model: nn.Module | None) -> None:
        lookups = [] if model is None else sparse_tables(model)
        self.tables: set[Tensor] = {each.weight for each in lookups if not each.weight.is_mps}
        self.kind = kind
        options = {"fused": True} if kind in _FUSED else {}
        if kind == "adam":
            options["decoupled_weight_decay"] = True
        self.dense = _KINDS[kind][0]([{"params": group["params"]} for group in groups], **options)
        self.defaults = {
            key: self.dense.defaults[key] for key in _SETTINGS & {*self.dense.defaults}
        }
        for group in groups:
            for key in sorted(_SETTINGS - {*self.defaults}):
                if group.get(key):
                    raise InputError(f"the group {group['name']!r} sets {key}, which {kind} lacks")
        self._follow(groups)

    def _follow(self, groups: ParamGroups) -> None:
        for own, group in zip(self.dense.param_groups, groups, strict=True):
            own.update({key: group.get(key, usual) for key, usual in self.defaults.items()})

    @torch.no_grad()
    def step(self, rates: Tensor, groups: ParamGroups) -> dict[Tensor, Tensor]:
        """Update at the `rates` [groups], with the settings that the groups have now.

        Returns the numbers of the rows that changed, for each table that did not change as a whole.
        """
        self._follow(groups)
        changed: dict[Tensor, Tensor] = {}
        updates: list[RowUpdate] = []
        # Fused optimisers accept a rate as a tensor on the device, which avoids a sync.
        by_group = rates.tolist() if rates.is_cpu else rates.unbind()
        for own, group, rate in zip(self.dense.param_groups, groups, by_group, strict=True):
            used = [weight for weight in group["params"] if weight.grad is not None]
            own["lr"], own["params"] = rate, [_dense(w) for w in used if w not in self.tables]
            for table in (weight for weight in used if weight in self.tables):
                if self.kind == "sgd" and has_row_gradient(table, own):
                    changed[table] = _sgd_on_rows(table, rate if own["maximize"] else -rate)
                else:
                    updates.append(self._stand_in_for(table, own))
        self.dense.step()
        for update in updates:
            del self.dense.state[update.weights]
            update.write_back()
            if update.rows is not None:
                changed[update.table] = update.rows
        for own, group in zip(self.dense.param_groups, groups, strict=True):
            own["params"] = group["params"]
        return changed

    def _stand_in_for(self, table: Tensor, own_group: dict[str, Any]) -> RowUpdate:
        """Have the dense optimiser update the table's used rows in its next step."""
        update = RowUpdate(table, self.dense.state[table], own_group)
        self.dense.state[update.weights] = update.moments
        own_group["params"].append(update.weights)
        return update

    def allocate_moments(self, groups: ParamGroups) -> None:
        """Take a step on gradients of zero that changes no weight and is not counted."""
        self.step(torch.zeros(len(groups)), groups)
        for saved in self.dense.state.values():
            if "step" in saved:
                saved["step"] *= 0

    def keep_moments_in(self, state: dict[Tensor, Any]) -> None:
        """Make the inner optimiser keep its moments in the outer optimiser's `state`."""
        self.dense.state = state
        if self.kind in _FUSED:
            for weight, saved in state.items():
                if isinstance(saved.get("step"), Tensor):
                    saved["step"] = saved["step"].to(weight.device)


def _dense(weight: Any) -> Tensor:
    weight.grad = weight.grad.to_dense()
    return weight


def _sgd_on_rows(table: Any, factor: Any) -> Tensor:
    """Returns the changed rows. SGD has no moments, so a row's repeats need not be summed first."""
    table.add_(table.grad, alpha=factor)
    return table.grad._indices()[0].clone()  # they are the caller's ids


def sparse_tables(model: nn.Module) -> list[nn.Embedding | nn.EmbeddingBag]:
    lookups = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
    return [lookup for lookup in lookups if lookup.sparse]


def moments(optimizer: torch.optim.Optimizer) -> list[Any]:
    """An optimiser's state without its settings, whose keys change between PyTorch releases."""
    return list(optimizer.state_dict()["state"].items())


def load_moments(optimizer: torch.optim.Optimizer, saved: list[Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(copy.deepcopy(saved))})
