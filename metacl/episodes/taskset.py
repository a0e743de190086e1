"""learn2learn's `Taskset` as a source of episodes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from metacl.data.corpus import Corpus, plain
from metacl.episodes.curriculum import Stage
from metacl.episodes.episode import Episode
from metacl.episodes.samplers import Sampler
from metacl.errors import InputError


class TasksetSampler(Sampler):
    """Turns each task's (texts, labels) into an episode: a class's first `shots` are its support.

    For a curriculum, pass {ways: taskset}. A Taskset draws from Python's global random state.
    """

    def __init__(self, tasksets: Any, shots: int) -> None:
        super().__init__(Corpus([], []))
        self.tasksets, self.shots = tasksets, shots

    def check(self, stage: Stage, name: str) -> None:
        if isinstance(self.tasksets, Mapping) and stage.ways not in self.tasksets:
            raise InputError(f"{name} has {stage.ways} ways, and no Taskset was given for that")

    def draw(self, stage: Stage, count: int) -> list[Episode]:
        taskset = self.tasksets[stage.ways] if isinstance(self.tasksets, Mapping) else self.tasksets
        return [self._episode(*taskset.sample()) for _ in range(count)]

    def _episode(self, texts: list[str], labels: Any) -> Episode:
        corpus = Corpus(texts, labels)
        by_class = defaultdict(list)
        for row, label in enumerate(labels):
            by_class[plain(label)].append(row)
        if corpus.sizes.min() <= self.shots:
            raise InputError(f"a task has no queries left after {self.shots} shots a class")
        support = [row for rows in by_class.values() for row in rows[: self.shots]]
        queries = [row for rows in by_class.values() for row in rows[self.shots :]]
        order = np.array(support + queries)
        return Episode(
            [texts[row] for row in order],
            torch.from_numpy(corpus.class_ids[order]),
            order,
            np.arange(len(corpus.classes)),
            corpus,
            self.shots,
        )
