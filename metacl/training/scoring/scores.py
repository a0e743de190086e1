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
    """A learner's figures in one test.

    Attributes:
        accuracy: as a fraction.
        ci95: half the width of its 95% interval, which covers the draw of the episodes or rows.
        loss: the mean cross-entropy.
        count: the number of episodes or of rows.
        accuracies: one for each of those.
        tasks: for a collection, each task's score at each number of shots.
        accuracy_before: in a run's test of a learner that adapts, its accuracy before it does.
        result: in a run's test, these figures with what they were measured on.
    """

    accuracy: float
    ci95: float
    loss: float
    count: int
    _: KW_ONLY
    accuracies: tuple[float, ...] = field(default=(), repr=False)
    tasks: tuple["TaskScore", ...] = field(default=(), repr=False)
    accuracy_before: float | None = None
    result: Result | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, accuracies: np.ndarray, losses: np.ndarray, **more: Any) -> Self:
        """From each episode's or row's accuracy and loss."""
        mean, loss = float(accuracies.mean()), float(losses.mean())
        each = tuple(accuracies.tolist())
        return cls(mean, half_interval(each), loss, len(each), accuracies=each, **more)

    @classmethod
    def of_tasks(cls, scores: Sequence["TaskScore"]) -> Self:
        """A nested mean: over each task's shots, then each source's tasks, then the sources."""
        weights = _weights(scores)
        return cls(
            float(weights @ [score.accuracy for score in scores]),
            float(np.linalg.norm(weights * [score.ci95 for score in scores])),
            float(weights @ [score.loss for score in scores]),
            sum(score.count for score in scores),
            accuracies=tuple(each for score in scores for each in score.accuracies),
            tasks=tuple(scores),
        )

    def strata(self) -> list[tuple[int, float]]:
        """The groups of `accuracies` that `accuracy` is a weighted mean of: counts and weights."""
        if not self.tasks:
            return [(self.count, 1.0)]
        counts = [score.count for score in self.tasks]
        return list(zip(counts, _weights(self.tasks).tolist(), strict=True))

    def by_shots(self) -> dict[int, "Score"]:
        """A collection's mean at each number of shots, over the tasks that have that many."""
        choices = sorted({score.shots for score in self.tasks})
        return {k: Score.of_tasks([s for s in self.tasks if s.shots == k]) for k in choices}

    def by_task(self) -> dict[str, dict[int, float]]:
        """Each of a collection's tasks, with its accuracy at each number of shots."""
        accuracies: dict[str, dict[int, float]] = defaultdict(dict)
        for score in self.tasks:
            accuracies[score.task][score.shots] = score.accuracy
        return dict(accuracies)

    def record(self) -> dict[str, Any]:
        """What a run's metrics keep of a validation."""
        record: dict[str, Any] = {"accuracy": self.accuracy, "ci95": self.ci95, "loss": self.loss}
        if self.tasks:
            # JSON's keys are strings, and a record should be the same before and after it is saved.
            record["shots"] = {str(k): score.accuracy for k, score in self.by_shots().items()}
            record["tasks"] = {
                task: {str(k): accuracy for k, accuracy in row.items()}
                for task, row in self.by_task().items()
            }
        return record


@dataclass(frozen=True)
class TaskScore(Score):
    """One task's score at one number of shots."""

    task: str
    source: str
    ways: int
    shots: int


def _weights(scores: Sequence[TaskScore]) -> np.ndarray:
    source_of = {score.task: score.source for score in scores}
    tasks_of, scores_of = Counter(source_of.values()), Counter(score.task for score in scores)
    weights = np.array([1 / (tasks_of[s.source] * scores_of[s.task]) for s in scores])
    return weights / weights.sum()
