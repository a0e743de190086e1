"""Scoring a learner on each task of a collection, at each number of shots."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from metacl.data.tasks import Task
from metacl.encoders import FrozenEncoder
from metacl.encoders.base import evaluating
from metacl.episodes import CollectionSampler, Stage
from metacl.episodes.collection import possible_shots
from metacl.learners import MetricLearner
from metacl.training.runs.testing import TEST_SEED, Score, score_each, sharing_embeddings

_FEWEST_EPISODES = 2  # an interval needs two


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


def score_tasks(
    learner: nn.Module,
    tasks: Sequence[Task],
    ways: int,
    shots: Sequence[int],
    episodes: int = 1000,
    queries: int = 5,
) -> CollectionScore:
    """Share about `episodes` evenly among the tasks and the shots that each can give.

    `ways` and `queries` are upper limits. A task's episodes are seeded by its name and the shots.
    """
    choices = [possible_shots(task, sorted(set(shots))) for task in tasks]
    each = max(_FEWEST_EPISODES, math.ceil(episodes / sum(map(len, choices))))
    scores = []
    for task, own_shots in zip(tasks, choices, strict=True):
        drawn = {}
        for k in own_shots:
            seed = zlib.crc32(ascii((TEST_SEED, task.name, k)).encode())
            sampler = CollectionSampler([replace(task, weight=1)], [k], queries, seed=seed)
            drawn[k] = sampler.draw(Stage(ways), each)
        with evaluating(learner), sharing_embeddings(learner):
            _embed_ahead(learner, [t for group in drawn.values() for e in group for t in e.texts])
            for k, group in drawn.items():
                accuracy, ci95, loss, count = astuple(score_each(learner, group))
                setting = task.name, task.source, group[0].ways, k
                scores.append(TaskScore(accuracy, ci95, loss, count, *setting))
    return CollectionScore(**vars(_mean(scores)), tasks=tuple(scores))


def _embed_ahead(learner: nn.Module, texts: list[str]) -> None:
    """Embed all the texts at once, which is much faster than a small batch for each episode."""
    if texts and isinstance(learner, MetricLearner):
        learner.embed(list(dict.fromkeys(texts)))
    elif isinstance(encoder := getattr(learner, "encoder", None), FrozenEncoder):
        encoder.expect(texts)


def _mean(scores: Sequence[TaskScore]) -> Score:
    source_of = {score.task: score.source for score in scores}
    tasks_of, scores_of = Counter(source_of.values()), Counter(score.task for score in scores)
    weights = np.array([1 / (tasks_of[s.source] * scores_of[s.task]) for s in scores])
    weights /= weights.sum()
    return Score(
        float(weights @ [score.accuracy for score in scores]),
        float(np.linalg.norm(weights * [score.ci95 for score in scores])),
        float(weights @ [score.loss for score in scores]),
        sum(score.count for score in scores),
    )
