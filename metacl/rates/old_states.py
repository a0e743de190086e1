"""Reading the optimiser states of format 1, which were saved only between two windows."""

import math
from typing import Any

import torch
from torch import Tensor


def upgraded(
    old: dict[str, Any],
    fresh: dict[str, Any],
    weights: list[Any],
    parts: list[torch.optim.Optimizer],
) -> dict[str, Any]:
    """Convert a format 1 state to the current layout.

    Args:
        fresh: PyTorch's part of the optimiser's present state.
        parts: the dense and the sparse optimiser, which each numbered their weights from 0.
    """
    numbers: dict[Tensor, int] = {weight: number for number, weight in enumerate(weights)}
    moments: dict[int, Any] = {}
    for part, saved in zip(parts, old["optimizer"], strict=True):
        own = [weight for group in part.param_groups for weight in group["params"]]
        moments |= {numbers[own[number]]: values for number, values in saved}
    policy, losses = {"name": "fixed", "rates": old["rates"]}, [math.nan, math.nan]
    if "meta_learner" in old:
        warmup_left, has_anchor, *losses = old["progress"]
        policy = old | {"name": "paper", "warmup_left": warmup_left, "has_anchor": has_anchor}
    return fresh | {
        "state": moments,
        "rates": old["rates"],
        "steps": 0,
        "policy": policy,
        "guard": {"snapshots": old["snapshots"], "undone": old["undone"], "losses": losses},
        "window": None,
    }
