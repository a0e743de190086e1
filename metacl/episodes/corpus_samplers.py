"""The samplers of one corpus. Each draws many tasks at once, with array operations only."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from metacl.data.corpus import Corpus
from metacl.episodes.curriculum import Stage, require_count
from metacl.episodes.episode import Batch, Episode, TripletEpisode
from metacl.episodes.none_of_the_above import none_count
from metacl.episodes.randomness import Randomness
from metacl.episodes.sampler import Sampler
from metacl.episodes.text_variants import TextPool
from metacl.errors import InputError


class CorpusSampler(Sampler):
    """Draws from one corpus, or from any data set of (input, label) pairs."""

    def __init__(self, data: Any, seed: int, pool: TextPool | None, **iteration: Any) -> None:
        super().__init__(seed, **iteration)
        self.corpus = Corpus.from_dataset(data)
        self.pool = pool or TextPool(self.corpus)

    def check(self, stage: Stage, name: str) -> None:
        needed = stage.ways or 2
        if needed > len(self.corpus.classes):
            raise InputError(
                f"{name} needs {needed} classes, but its data has {len(self.corpus.classes)}"
            )


class EpisodeSampler(CorpusSampler):
    """C-way K-shot episodes, whose queries come in random order.

    Iterate over it, alone or in a `DataLoader`. `sampler[n]` is episode N, which depends only on
    the seed, N and the data's content.

    Args:
        corpus: a `Corpus`, or any data set of (input, label) pairs.
        shots: K, the examples of each class.
        queries: the queries of each class.
        max_queries: keep a random choice of this many of an episode's queries.
        seed: decides the episodes.
        pool: gives augmented forms of the texts.
        none_rate: add queries from other classes, at the end, until they make about this share.
        ways: C in an iteration; by default all the classes.
        episodes: the episodes in an iteration; by default it never ends.
    """

    def __init__(
        self,
        corpus: Any,
        shots: int,
        queries: int = 5,
        max_queries: int | None = None,
        seed: int = 0,
        pool: TextPool | None = None,
        none_rate: float = 0.0,
        *,
        ways: int | None = None,
        episodes: int | None = None,
    ) -> None:
        require_count("shots", shots, 0)
        require_count("queries", queries, 1)
        if max_queries is not None:
            require_count("max_queries", max_queries, 1)
        if not 0 <= none_rate < 1:
            raise InputError(f"none_rate must be at least 0 and below 1, not {none_rate!r}")
        super().__init__(corpus, seed, pool, ways=ways, episodes=episodes)
        self.shots, self.queries, self.max_queries = shots, queries, max_queries
        self.none_rate = none_rate

    def check(self, stage: Stage, name: str) -> None:
        super().check(stage, name)
        count = len(self.corpus.classes)
        if self.none_rate and (stage.ways or count) >= count:
            raise InputError(f'{name} uses all {count} classes, which leaves no other for "none"')
        smallest = int(self.corpus.sizes.argmin())
        if self.corpus.sizes[smallest] < self.shots + self.queries:
            raise InputError(
                f"{name} needs {self.shots + self.queries} examples a class ({self.shots} shots + "
                f"{self.queries} queries), but the class {self.corpus.classes[smallest]!r} has "
                f"{self.corpus.sizes[smallest]}"
            )
        if not self.shots and len(self.corpus.descriptions) < len(self.corpus.classes):
            label = next(c for c in self.corpus.classes if c not in self.corpus.descriptions)
            raise InputError(f"{name} has 0 shots, and the class {label!r} has no description")

    def tasks_at(self, stage: Stage, first: int, count: int) -> list[Episode]:
        self.check(stage, "an episode")
        random, classes = Randomness(self.seed, first, count), self.corpus.content_order.classes
        chosen = random.distinct(np.full(count, len(classes)), stage.ways or len(classes))
        return self.of_classes(classes[chosen], self.queries, stage, random)

    def of_classes(
        self, class_ids: np.ndarray, queries: int, stage: Stage, random: Randomness
    ) -> list[Episode]:
        """An episode for each row of `class_ids` [episodes, C], with `queries` of each class."""
        (count, ways), corpus, shots = class_ids.shape, self.corpus, self.shots
        nth = random.distinct(corpus.sizes[class_ids], shots + queries)
        by_class = corpus.content_order.rows_of(class_ids[..., None], nth)
        support = by_class[..., :shots].reshape(count, ways * shots)
        candidates = by_class[..., shots:].reshape(count, ways * queries)
        asked = random.permutation(ways * queries)[:, : self.max_queries]
        rows = np.hstack([support, np.take_along_axis(candidates, asked, 1)])
        labels = np.hstack([np.tile(np.arange(ways).repeat(shots), (count, 1)), asked // queries])
        if extra := none_count(asked.shape[1], self.none_rate):
            rows = np.hstack([rows, self._rows_outside(class_ids, extra, random)])
            labels = np.hstack([labels, np.full((count, extra), ways)])
        texts = self.pool.texts(rows, stage.temperature, random)
        parts = zip(texts, torch.from_numpy(labels), rows, class_ids, strict=True)
        return [Episode(*part, corpus, shots, none_queries=extra) for part in parts]

    def _rows_outside(self, class_ids: np.ndarray, count: int, random: Randomness) -> np.ndarray:
        """[episodes, count] rows of classes that each episode lacks."""
        order = self.corpus.content_order
        # Draw a place among the other classes, and step over each of the episode's own.
        places = random.below(len(order.classes) - class_ids.shape[1], count)
        for taken in np.sort(order.classes.argsort()[class_ids]).T:
            places += places >= taken[:, None]
        others = order.classes[places]
        return order.rows_of(others, random.below(self.corpus.sizes[others], count))


class TripletSampler(CorpusSampler):
    """Batches of `size` triplets, each from two classes drawn uniformly.

    The anchor and the positive come from different rows, so a class with one example serves only
    as a negative. With `ways`, each batch is drawn from that many classes.
    """

    def __init__(
        self,
        corpus: Any,
        size: int = 64,
        seed: int = 0,
        pool: TextPool | None = None,
        *,
        ways: int | None = None,
        episodes: int | None = None,
    ) -> None:
        require_count("size", size, 1)
        super().__init__(corpus, seed, pool, ways=ways, episodes=episodes)
        self.size = size

    def check(self, stage: Stage, name: str) -> None:
        super().check(stage, name)
        if self.corpus.sizes.max() < 2:
            raise InputError(f"{name} draws triplets, which need a class with 2 examples or more")

    def tasks_at(self, stage: Stage, first: int, count: int) -> list[TripletEpisode]:
        self.check(stage, "a batch")
        random = Randomness(self.seed, first, count)
        order, sizes = self.corpus.content_order, self.corpus.sizes
        ways = stage.ways or len(sizes)
        # Draw each batch's classes, at least one of which has the two examples that an anchor and a
        # positive need. Such classes are sorted first.
        keys = random.uniform(len(sizes))
        keys[np.arange(count), np.where(sizes[order.classes] > 1, keys, 2).argmin(1)] = -1
        class_ids = order.classes[keys.argsort(1)[:, :ways]]
        class_ids = np.take_along_axis(class_ids, (sizes[class_ids] < 2).argsort(1, "stable"), 1)

        same = random.below((sizes[class_ids] > 1).sum(1, keepdims=True), self.size)
        other = (same + 1 + random.below(ways - 1, self.size)) % ways
        labels = np.hstack([same, same, other])
        classes = np.take_along_axis(class_ids, labels, 1)
        pairs = random.distinct(sizes[classes[:, : self.size]], 2)
        negatives = random.below(sizes[classes[:, -self.size :]], self.size)
        rows = order.rows_of(classes, np.hstack([pairs[..., 0], pairs[..., 1], negatives]))
        texts = self.pool.texts(rows, stage.temperature, random)
        parts = zip(texts, torch.from_numpy(labels), rows, class_ids, strict=True)
        return [TripletEpisode(*part, self.corpus) for part in parts]


class BatchSampler(CorpusSampler):
    """Batches of `size` texts to classify among all the classes, in stratified, shuffled passes."""

    def __init__(
        self,
        corpus: Any,
        size: int = 64,
        seed: int = 0,
        pool: TextPool | None = None,
        *,
        episodes: int | None = None,
    ) -> None:
        require_count("size", size, 1)
        super().__init__(corpus, seed, pool, episodes=episodes)
        self.size = min(size, len(self.corpus))

    def tasks_at(self, stage: Stage, first: int, count: int) -> list[Batch]:
        order = self.corpus.content_order.rows
        sizes = tuple(self.corpus.sizes[self.corpus.content_order.classes].tolist())
        places = np.arange(first * self.size, (first + count) * self.size)
        passes, nth = np.divmod(places, len(order))
        for number in np.unique(passes).tolist():
            own = passes == number
            nth[own] = _shuffled_pass(self.seed, number, sizes)[nth[own]]
        rows = order[nth].reshape(count, self.size)
        texts = self.pool.texts(rows, stage.temperature, Randomness(self.seed, first, count))
        parts = zip(texts, torch.from_numpy(self.corpus.class_ids[rows]), rows, strict=True)
        class_ids = np.arange(len(self.corpus.classes))
        return [Batch(*part, class_ids, self.corpus) for part in parts]


@lru_cache(maxsize=2)
def _shuffled_pass(seed: int, number: int, sizes: tuple[int, ...]) -> np.ndarray:
    """[rows] the order of one pass over classes of these sizes, kept for its later batches.

    Each class is spread evenly along the pass. Else a short run, whose rate decays, would train
    some classes much more than others.
    """
    random = np.random.default_rng([seed, number])
    times = [(random.permutation(size) + random.random(size)) / size for size in sizes]
    return np.concatenate(times).argsort()
