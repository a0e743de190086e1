"""The `state_dict`s that earlier releases saved, in a run's checkpoint or in a user's own."""

import math
from typing import Any

State = dict[str, Any]


def optimizer_state(state: State, groups: list[State], tables: set[int]) -> State:
    """An optimiser's state of any release, in today's layout.

    Args:
        groups: the optimiser's present `param_groups`, as its `state_dict` gives them.
        tables: its sparse embedding tables, by their numbers there.
    """
    if "optimizer" in state:
        state = _from_release_0_1(state, groups, tables)
    if "policy" not in state:
        return state
    progress = {key: state[key] for key in ("rates", "steps", "policy", "guard", "window")}
    first, *others = state["param_groups"]
    return {"state": state["state"], "param_groups": [first | {"progress": (progress,)}, *others]}


def _from_release_0_1(old: State, groups: list[State], tables: set[int]) -> State:
    """That release saved only between two windows, and each part numbered its weights from 0.

    The tables had a part of their own under SGD and Adam.
    """
    weights = [number for group in groups for number in group["params"]]
    numbers = [weights]
    if len(old["optimizer"]) > 1:
        numbers = [[number for number in weights if number not in tables], sorted(tables)]
    moments: dict[int, Any] = {}
    for own, saved in zip(numbers, old["optimizer"], strict=True):
        moments |= {own[number]: values for number, values in saved}
    policy, losses = {"name": "fixed", "rates": old["rates"]}, [math.nan, math.nan]
    if "meta_learner" in old:
        warmup_left, has_anchor, *losses = old["progress"]
        policy = old | {"name": "paper", "warmup_left": warmup_left, "has_anchor": has_anchor}
    return {
        "state": moments,
        "param_groups": groups,
        "rates": old["rates"],
        "steps": 0,
        "policy": policy,
        "guard": {"snapshots": old["snapshots"], "undone": old["undone"], "losses": losses},
        "window": None,
    }


def sampler_state(state: State, seed: int) -> State:
    """Up to 0.2 it was a generator's state. Such a run goes on with today's episodes, from 0."""
    return {"seed": seed, "drawn": 0} if "rng" in state else state


def upgrade_difficulty(difficulty: Any, state: State, prefix: str, *_: Any) -> None:
    """A hook for `load_state_dict`. Up to 0.2 the state was the highest and the lowest ease."""
    if f"{prefix}lowest" not in state:
        return
    highest, lowest = (float(state.pop(prefix + key)) for key in ("highest", "lowest"))
    kept = difficulty.extremes.shape[1]
    ends = [-math.inf] * 2 if math.isnan(lowest) else [highest, -lowest]
    state[f"{prefix}extremes"] = difficulty.extremes.new_tensor([[end] * kept for end in ends])
    state[f"{prefix}tasks"] = difficulty.tasks.new_zeros(())
