"""learn2learn's `Taskset` as a source of episodes."""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from metacl.data.corpus import Corpus
from metacl.episodes.curriculum import Stage, require_count
from metacl.episodes.episode import Episode
from metacl.episodes.randomness import Randomness
from metacl.episodes.sampler import Sampler
from metacl.errors import InputError


class TasksetSampler(Sampler):
    """Episodes from a learn2learn `Taskset`. A class's first `shots` examples are its support.

    A stage with fewer ways than the Taskset's keeps a random choice of a task's classes, and one
    with more is refused. So make the Taskset with the most ways, or pass {ways: taskset}.

    A Taskset draws from Python's global random state. That is seeded for each episode, and then put
    back. One made with `num_tasks` also remembers its tasks, so they depend on the earlier draws.
    """

    def __init__(
        self,
        tasksets: Any,
        shots: int,
        seed: int = 0,
        *,
        ways: int | None = None,
        episodes: int | None = None,
    ) -> None:
        super().__init__(seed, ways, episodes)
        require_count("shots", shots, 1)
        self.tasksets, self.shots = tasksets, shots

    def check(self, stage: Stage, name: str) -> None:
        self._task(stage, 0, name)

    def tasks_at(self, stage: Stage, first: int, count: int) -> list[Episode]:
        return [self._episode(stage, number) for number in range(first, first + count)]

    def _task(self, stage: Stage, number: int, name: str) -> Corpus:
        taskset = self.tasksets
        if isinstance(taskset, Mapping):
            if stage.ways not in taskset:
                raise InputError(f"{name} has {stage.ways} ways, and no Taskset was given for that")
            taskset = taskset[stage.ways]
        callers_state = random.getstate()
        random.seed(f"{self.seed} {number}")
        try:
            task = Corpus(*taskset.sample())
        finally:
            random.setstate(callers_state)
        if len(task.classes) < (stage.ways or 2):
            raise InputError(
                f"{name} needs {stage.ways or 2} classes, but the Taskset's tasks have "
                f"{len(task.classes)}; make it with the most ways that any stage has"
            )
        if task.sizes.min() <= self.shots:
            raise InputError(f"a task has no queries left after {self.shots} shots a class")
        return task

    def _episode(self, stage: Stage, number: int) -> Episode:
        task, choices = self._task(stage, number, "an episode"), Randomness(self.seed, number, 1)
        class_ids = choices.permutation(len(task.classes))[0, : stage.ways]
        by_class = [np.flatnonzero(task.class_ids == class_id) for class_id in class_ids]
        support = np.concatenate([rows[: self.shots] for rows in by_class])
        queries = np.concatenate([rows[self.shots :] for rows in by_class])
        rows = np.concatenate([support, queries[choices.permutation(len(queries))[0]]])
        labels = torch.from_numpy((task.class_ids[rows, None] == class_ids).argmax(1))
        return Episode([task.texts[row] for row in rows], labels, rows, class_ids, task, self.shots)
