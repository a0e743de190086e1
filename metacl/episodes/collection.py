"""Episodes from a collection of tasks, which differ in their classes and their size."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from metacl.data.corpus import Corpus
from metacl.data.tasks import Task
from metacl.episodes.corpus_samplers import EpisodeSampler
from metacl.episodes.curriculum import Stage
from metacl.episodes.episode import Episode
from metacl.episodes.randomness import Randomness
from metacl.episodes.sampler import Sampler
from metacl.episodes.text_variants import TextPool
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
        *,
        ways: int | None = None,
        episodes: int | None = None,
    ) -> None:
        super().__init__(seed, ways, episodes)
        if max_texts and max_texts < (needed := 2 * (max(shots) + 1)):
            raise InputError(
                f"an episode of {max(shots)} shots needs {needed} texts, and the limit is "
                f"{max_texts}; raise episodes.max_texts"
            )
        self.max_texts, self.fill = max_texts, fill
        self.tasks = sorted(usable_tasks(tasks, shots), key=lambda task: task.name)
        self._samplers: list[list[EpisodeSampler]] = []  # for each task, one for each of its shots
        for task in self.tasks:
            rate = none_rate if len(task.corpus.classes) > 2 else 0.0
            settings = queries, max_queries, seed, make_pool(task.corpus), rate
            own_shots = possible_shots(task, shots)
            self._samplers.append([EpisodeSampler(task.corpus, k, *settings) for k in own_shots])
        siblings = Counter(task.source for task in self.tasks)
        weights = np.array([t.weight / siblings[t.source] ** source_balance for t in self.tasks])
        if not weights.any():
            raise InputError("every task that can give an episode has the weight 0")
        self._weights_so_far = weights.cumsum()

    def tasks_at(self, stage: Stage, first: int, count: int) -> list[Episode]:
        numbers = range(first, first + count)
        return [self._episode(stage, Randomness(self.seed, number, 1)) for number in numbers]

    def _episode(self, stage: Stage, random: Randomness) -> Episode:
        point = random.uniform().item() * self._weights_so_far[-1]
        number = int(self._weights_so_far.searchsorted(point, side="right"))
        task, samplers = self.tasks[number], self._samplers[number]
        sampler = samplers[random.below(len(samplers)).item()]
        corpus, shots, queries = task.corpus, sampler.shots, sampler.queries
        candidates = usable_classes(corpus, shots)

        ways = min(stage.ways or len(candidates), len(candidates))
        if sampler.none_rate:
            ways = min(ways, len(corpus.classes) - 1)
        if self.max_texts:
            ways = max(2, min(ways, self.max_texts // (shots + queries)))
            room = self.max_texts // ways - shots
            queries = room if self.fill else min(queries, room)
        class_ids = candidates[random.permutation(len(candidates))[:, :ways]]
        queries = min(queries, int(corpus.sizes[class_ids].min()) - shots)

        (episode,) = sampler.of_classes(class_ids, queries, stage, random)
        episode.task, episode.definition = task.name, task.definition
        return episode


def usable_classes(corpus: Corpus, shots: int) -> np.ndarray:
    """The classes that have a query left after the shots and, at zero shots, a description."""
    usable = corpus.sizes > shots
    if not shots:
        usable &= np.array([label in corpus.descriptions for label in corpus.classes], dtype=bool)
    classes = corpus.content_order.classes
    return classes[usable[classes]]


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
