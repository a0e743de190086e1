"""The curriculum: each stage sets the number of classes, the augmentation temperature, or both."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

from metacl.errors import InputError, unknown

_GRADUAL_STAGES = 6
_STEPS_PER_RANDOM_STAGE = 50


@dataclass(frozen=True)
class Stage:
    """One stage of a `Curriculum`.

    Attributes:
        ways: the classes in each task; None for all of them.
        temperature: how much the texts are augmented, from 0 to 1.
        length: its share of the steps, relative to the other stages'.
    """

    ways: int | None = None
    temperature: float = 0.0
    length: float = 1.0

    def __post_init__(self) -> None:
        if self.ways is not None:
            require_count("ways", self.ways, 2)
        if not 0 <= self.temperature <= 1:
            raise InputError(f"a stage's temperature must be from 0 to 1, not {self.temperature}")
        if not 0 < self.length < math.inf:
            raise InputError(f"a stage's length must be above 0, not {self.length}")


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def schedule_temperatures(schedule: str, top: float, steps: int = 0, seed: int = 0) -> list[float]:
    """Each stage's augmentation temperature, up to `top`, in a schedule of Wei et al. (2021)."""
    gradual = [round(top * i / (_GRADUAL_STAGES - 1), 6) for i in range(_GRADUAL_STAGES)]
    if schedule == "random":
        count = max(1, round(steps / _STEPS_PER_RANDOM_STAGE))
        return np.random.default_rng(seed).choice(gradual, count).tolist()
    fixed = {"none": [0.0], "standard": [top], "two-stage": [0.0, top]}
    fixed |= {"gradual": gradual, "anti": gradual[::-1]}
    if schedule not in fixed:
        raise unknown("schedule", schedule, [*fixed, "random"])
    return fixed[schedule]


def make_stages(
    ways: Sequence[int | None] = (None,),
    temperatures: Sequence[float] = (0.0,),
    lengths: Sequence[float] = (1.0,),
) -> list[Stage]:
    """Combine lists of ways, augmentation temperatures and lengths into stages.

    The shorter of `ways` and `temperatures` is stretched over the longer; the last length repeats.
    """
    count = max(len(ways), len(temperatures))
    if len(lengths) > count > 1:
        raise InputError(f"the curriculum has {len(lengths)} lengths for {count} stage(s)")
    return [
        Stage(
            ways[i * len(ways) // count],
            temperatures[i * len(temperatures) // count],
            lengths[min(i, len(lengths) - 1)],
        )
        for i in range(count)
    ]


class Curriculum:
    """Walks through the stages in `steps` updates.

    Iterating over it gives each step's stage, for a sampler's `draw`. Stages share the steps by
    their lengths. With `patience`, a stage instead lasts until that many validations in a row have
    not lowered its best loss; tell it each with `observe`.
    """

    def __init__(self, stages: Sequence[Stage], steps: int, patience: int | None = None) -> None:
        self.stages, self.steps, self.patience = list(stages), steps, patience
        reached = list(accumulate(stage.length for stage in stages))
        self._ends = [steps if patience else round(steps * r / reached[-1]) for r in reached]
        self.index = 0
        self._best_loss = math.inf
        self._stale = 0
        self.reach(0)

    def __iter__(self) -> Iterator[Stage]:
        """Each step's stage, from the first step on, for a loop of your own."""
        self.index = 0
        for step in range(self.steps):
            self.reach(step)
            yield self.stage

    @property
    def stage(self) -> Stage:
        return self.stages[self.index]

    @property
    def stage_end(self) -> int:
        """The step by which the present stage ends at the latest."""
        return self._ends[self.index]

    def reach(self, step: int) -> None:
        """Tell the curriculum that `step` updates are done."""
        while self.stage_end <= step < self.steps:
            self.index += 1

    def observe(self, validation_loss: float) -> None:
        self._stale = 0 if validation_loss < self._best_loss else self._stale + 1
        self._best_loss = min(self._best_loss, validation_loss)
        if self._stale == self.patience and self.index + 1 < len(self.stages):
            self.index += 1
            self._best_loss, self._stale = math.inf, 0

    def state_dict(self) -> dict[str, Any]:
        return {"index": self.index, "best_loss": self._best_loss, "stale": self._stale}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.index, self._stale = state["index"], state["stale"]
        self._best_loss = state["best_loss"]
