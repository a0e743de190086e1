"""Episodes from a collection of tasks, which differ in their classes and their size."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from metacl.data.corpus import Corpus
from metacl.data.tasks import Task
from metacl.episodes.curriculum import Stage
from metacl.episodes.episode import Episode
from metacl.episodes.none import none_count
from metacl.episodes.pool import TextPool
from metacl.episodes.samplers import Sampler
from metacl.errors import InputError, warn

_NAMES_SHOWN = 3


class CollectionSampler(Sampler):
    """Draws a task, then a number of shots that the task can give, then an episode.

    A stage's ways and `queries` are upper limits. A class takes part if it has more rows than
    shots and, at zero shots, a description. A task that can give no episode is left out with a
    warning.

    Args:
        shots: the choices, which are equally likely; repeat one to draw it more often.
        max_queries: keep at most this many of an episode's queries.
        max_texts: the most texts in an episode. To fit, it first drops classes, down to two, and
            then queries.
        source_balance: at 1 each source is equally likely, at 0 each task. A task's `weight`
            multiplies its chance.
        make_pool: gives a corpus's pool of augmented texts.
        none_rate: the share of queries from the task's other classes. One class is kept out for
            them, unless the task has only two. They come on top of `max_texts`.
        fill: give an episode of few classes more queries, until it has `max_texts`.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        shots: Sequence[int],
        queries: int = 5,
        max_queries: int | None = None,
        max_texts: int | None = None,
        source_balance: float = 1.0,
        seed: int = 0,
        make_pool: Callable[[Corpus], TextPool] = TextPool,
        none_rate: float = 0.0,
        fill: bool = False,
    ) -> None:
        super().__init__(Corpus([], []), seed)
        if max_texts and max_texts < (needed := 2 * (max(shots) + 1)):
            raise InputError(
                f"an episode of {max(shots)} shots needs {needed} texts, and the limit is "
                f"{max_texts}; raise episodes.max_texts"
            )
        self.queries, self.max_queries, self.max_texts = queries, max_queries, max_texts
        self.none_rate, self.fill = none_rate, fill
        self.tasks = usable_tasks(tasks, shots)
        self.shots = [possible_shots(task, shots) for task in self.tasks]
        self.pools = [make_pool(task.corpus) for task in self.tasks]
        siblings = Counter(task.source for task in self.tasks)
        weights = np.array([t.weight / siblings[t.source] ** source_balance for t in self.tasks])
        if not weights.any():
            raise InputError("every task that can give an episode has the weight 0")
        self.chances = weights / weights.sum()

    def check(self, stage: Stage, name: str) -> None:
        """Accept every stage, since an episode's ways are capped at its task's classes."""

    def draw(self, stage: Stage, count: int) -> list[Episode]:
        return [self._episode(stage) for _ in range(count)]

    def _episode(self, stage: Stage) -> Episode:
        number = self.rng.choice(len(self.tasks), p=self.chances)
        task, shots = self.tasks[number], int(self.rng.choice(self.shots[number]))
        corpus, candidates = task.corpus, usable_classes(task.corpus, shots)
        ways, queries = min(stage.ways or len(candidates), len(candidates)), self.queries
        has_none = bool(self.none_rate) and len(corpus.classes) > 2
        if has_none:
            ways = min(ways, len(corpus.classes) - 1)
        if self.max_texts:
            ways = max(2, min(ways, self.max_texts // (shots + queries)))
            room = self.max_texts // ways - shots
            queries = room if self.fill else min(queries, room)
        class_ids = self.rng.choice(candidates, ways, replace=False)
        queries = min(queries, int(corpus.sizes[class_ids].min()) - shots)

        nth = self._distinct(corpus.sizes[class_ids], shots + queries)
        by_class = corpus.rows(class_ids[:, None], nth)
        asked: Any = np.arange(ways * queries)
        if self.max_queries and self.max_queries < len(asked):
            asked = self.rng.choice(asked, self.max_queries, replace=False)
        rows = np.concatenate([by_class[:, :shots].ravel(), by_class[:, shots:].ravel()[asked]])
        labels = np.concatenate([np.arange(ways).repeat(shots), asked // queries])
        if extra := none_count(len(asked), self.none_rate if has_none else 0):
            rows = np.concatenate([rows, self._outside_rows(corpus, class_ids[None], extra)[0]])
            labels = np.concatenate([labels, np.full(extra, ways)])
        texts = self.pools[number].texts(rows, stage.temperature, self.rng)
        about = task.name, task.definition, extra
        return Episode(texts, torch.from_numpy(labels), rows, class_ids, corpus, shots, *about)


def usable_classes(corpus: Corpus, shots: int) -> np.ndarray:
    """The classes that have a query left after the shots and, at zero shots, a description."""
    usable = corpus.sizes > shots
    if not shots:
        usable &= np.array([label in corpus.descriptions for label in corpus.classes], dtype=bool)
    return np.flatnonzero(usable)


def possible_shots(task: Task, choices: Sequence[int]) -> list[int]:
    return [shots for shots in choices if len(usable_classes(task.corpus, shots)) >= 2]


def usable_tasks(tasks: Sequence[Task], shots: Sequence[int]) -> list[Task]:
    """The tasks that can give an episode at one of these shots, with a warning about the rest."""
    usable = [task for task in tasks if possible_shots(task, shots)]
    needs = [f"over {min(filter(None, shots))} rows each"] if any(shots) else []
    needs += ["names that are words"] if 0 in shots else []
    rule = f"an episode needs 2 classes with {' or with '.join(needs)}"
    if not usable:
        raise InputError(f"none of {_listed(tasks)} can give an episode: {rule}")
    if left_out := [task for task in tasks if not possible_shots(task, shots)]:
        warn(f"left out {_listed(left_out)}: {rule}")
    return usable


def _listed(tasks: Sequence[Task]) -> str:
    names = ", ".join(repr(task.name) for task in tasks[:_NAMES_SHOWN])
    return f"{len(tasks)} task(s) ({names}{', ...' if len(tasks) > _NAMES_SHOWN else ''})"
