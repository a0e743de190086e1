"""A test's figures, for one data set or for a collection of tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from metacl.training.results.intervals import half_interval
from metacl.training.results.result import Result


@dataclass(frozen=True)
class Score:
    """Accuracy as a fraction, half the width of its 95% interval, and the mean cross-entropy.

    Attributes:
        count: the number of episodes or of rows that the interval is taken over.
        accuracies: one for each of those.
        accuracy_before: in a run's test of a learner that adapts, its accuracy before it does.
        result: in a run's test, these figures with what they were measured on.
    """

    accuracy: float
    ci95: float
    loss: float
    count: int
    _: KW_ONLY
    accuracies: tuple[float, ...] = field(default=(), repr=False)
    accuracy_before: float | None = None
    result: Result | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, accuracies: np.ndarray, losses: np.ndarray, **more: Any) -> Self:
        """From each episode's or row's accuracy and loss."""
        mean, loss = float(accuracies.mean()), float(losses.mean())
        each = tuple(accuracies.tolist())
        return cls(mean, half_interval(each), loss, len(each), accuracies=each, **more)

    def strata(self) -> list[tuple[int, float]]:
        """The groups of `accuracies` that `accuracy` is a weighted mean of: counts and weights."""
        return [(self.count, 1.0)]

    def record(self) -> dict[str, Any]:
        """What a run's metrics keep of a validation."""
        return {"accuracy": self.accuracy, "ci95": self.ci95, "loss": self.loss}


@dataclass(frozen=True)
class TaskScore(Score):
    """One task's score at one number of shots."""

    task: str
    source: str
    ways: int
    shots: int


@dataclass(frozen=True)
class CollectionScore(Score):
    """A nested mean: over each task's shots, then each source's tasks, then the sources.

    The interval covers the draw of the episodes from these tasks, not the choice of the tasks.
    """

    tasks: tuple[TaskScore, ...]

    @classmethod
    def of_tasks(cls, scores: Sequence[TaskScore]) -> Self:
        return cls(**vars(_mean(scores)), tasks=tuple(scores))

    def strata(self) -> list[tuple[int, float]]:
        counts = [score.count for score in self.tasks]
        return list(zip(counts, _weights(self.tasks).tolist(), strict=True))

    def by_shots(self) -> dict[int, Score]:
        """The same mean at each number of shots, over the tasks that can supply that many."""
        choices = sorted({score.shots for score in self.tasks})
        return {k: _mean([score for score in self.tasks if score.shots == k]) for k in choices}

    def by_task(self) -> dict[str, dict[int, float]]:
        """Each task's accuracy at each number of shots."""
        accuracies: dict[str, dict[int, float]] = defaultdict(dict)
        for score in self.tasks:
            accuracies[score.task][score.shots] = score.accuracy
        return dict(accuracies)

    def record(self) -> dict[str, Any]:
        # JSON's keys are strings, and a record should be the same before and after it is saved.
        tasks = self.by_task()
        return super().record() | {
            "shots": {str(k): score.accuracy for k, score in self.by_shots().items()},
            "tasks": {name: {str(k): a for k, a in tasks[name].items()} for name in tasks},
        }


def _weights(scores: Sequence[TaskScore]) -> np.ndarray:
    source_of = {score.task: score.source for score in scores}
    tasks_of, scores_of = Counter(source_of.values()), Counter(score.task for score in scores)
    weights = np.array([1 / (tasks_of[s.source] * scores_of[s.task]) for s in scores])
    return weights / weights.sum()


def _mean(scores: Sequence[TaskScore]) -> Score:
    weights = _weights(scores)
    return Score(
        float(weights @ [score.accuracy for score in scores]),
        float(np.linalg.norm(weights * [score.ci95 for score in scores])),
        float(weights @ [score.loss for score in scores]),
        sum(score.count for score in scores),
        accuracies=tuple(each for score in scores for each in score.accuracies),
    )
