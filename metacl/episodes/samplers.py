"""Seeded samplers. Each draws many tasks at once, with array operations only."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from metacl.data.corpus import Corpus
from metacl.episodes.curriculum import Stage
from metacl.episodes.episode import Batch, Episode, TripletEpisode
from metacl.episodes.none import none_count
from metacl.episodes.pool import TextPool
from metacl.errors import InputError


class Sampler:
    """Draws tasks from a corpus, with a random state of its own."""

    def __init__(self, corpus: Corpus, seed: int = 0, pool: TextPool | None = None) -> None:
        self.corpus = corpus
        self.pool = pool or TextPool(corpus)
        self.rng = np.random.default_rng(seed)

    def draw(self, stage: Stage, count: int) -> Sequence[Batch]:
        raise NotImplementedError

    def check(self, stage: Stage, name: str) -> None:
        """Refuse a stage whose tasks cannot be drawn; `name` is what the error calls it."""
        needed = max(stage.ways or 0, 2)
        if needed > len(self.corpus.classes):
            raise InputError(
                f"{name} needs {needed} classes, but its data has {len(self.corpus.classes)}"
            )

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rng"]

    def _distinct(self, limits: np.ndarray, count: int) -> np.ndarray:
        """[...] -> [..., count] distinct numbers below each limit, in random order.

        Floyd's algorithm, whose cost does not depend on the limits.
        """
        tops = limits - count + np.arange(count).reshape(-1, *[1] * limits.ndim)
        picks = (self.rng.random(tops.shape) * (tops + 1)).astype(np.int64)
        for i in range(1, count):
            np.copyto(picks[i], tops[i], where=(picks[:i] == picks[i]).any(0))
        return self.rng.permuted(np.moveaxis(picks, 0, -1), axis=-1)

    def _outside_rows(self, corpus: Corpus, class_ids: np.ndarray, count: int) -> np.ndarray:
        """[episodes, C] -> [episodes, count] rows, each of a random class outside its episode."""
        episodes, ways = class_ids.shape
        others = self.rng.integers(len(corpus.classes) - ways, size=(episodes, count))
        for taken in np.sort(class_ids).T:
            others += others >= taken[:, None]
        return corpus.rows(others, self.rng.integers(corpus.sizes[others]))


class EpisodeSampler(Sampler):
    """C-way K-shot episodes with `queries` for each class, or a random `max_queries` of those.

    With `none_rate`, queries from other classes are added until they make about that share.
    """

    def __init__(
        self,
        corpus: Corpus,
        shots: int,
        queries: int = 5,
        max_queries: int | None = None,
        seed: int = 0,
        pool: TextPool | None = None,
        none_rate: float = 0.0,
    ) -> None:
        super().__init__(corpus, seed, pool)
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

    def draw_rows(self, stage: Stage, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`count` episodes as arrays: class_ids [count, C], rows and labels [count, C * K + Q]."""
        self.check(stage, "an episode")
        ways = stage.ways or len(self.corpus.classes)
        class_ids = self._distinct(np.full(count, len(self.corpus.classes)), ways)
        nth = self._distinct(self.corpus.sizes[class_ids], self.shots + self.queries)
        rows = self.corpus.rows(class_ids[..., None], nth)
        support = rows[..., : self.shots].reshape(count, ways * self.shots)
        queries = rows[..., self.shots :].reshape(count, -1)
        chosen = np.broadcast_to(np.arange(queries.shape[1]), queries.shape)
        if self.max_queries and self.max_queries < queries.shape[1]:
            chosen = self._distinct(np.full(count, queries.shape[1]), self.max_queries)
            queries = np.take_along_axis(queries, chosen, axis=1)
        support_labels = np.broadcast_to(np.arange(ways).repeat(self.shots), support.shape)
        labels = np.hstack([support_labels, chosen // self.queries])
        if extra := none_count(queries.shape[1], self.none_rate):
            queries = np.hstack([queries, self._outside_rows(self.corpus, class_ids, extra)])
            labels = np.hstack([labels, np.full((count, extra), ways)])
        return class_ids, np.hstack([support, queries]), labels

    def draw(self, stage: Stage, count: int) -> list[Episode]:
        class_ids, rows, labels = self.draw_rows(stage, count)
        texts = self.pool.texts(rows, stage.temperature, self.rng)
        parts = zip(texts, torch.from_numpy(labels), rows, class_ids, strict=True)
        extra = int((labels[:1] == class_ids.shape[1]).sum())
        return [Episode(*part, self.corpus, self.shots, none_queries=extra) for part in parts]


class TripletSampler(Sampler):
    """Batches of `size` triplets, each from two classes drawn uniformly.

    The anchor and the positive come from different rows, so a class with one example serves only
    as a negative. A stage with `ways` draws each batch from that many classes.
    """

    def __init__(
        self, corpus: Corpus, size: int = 64, seed: int = 0, pool: TextPool | None = None
    ) -> None:
        super().__init__(corpus, seed, pool)
        self.size = size

    def check(self, stage: Stage, name: str) -> None:
        super().check(stage, name)
        if self.corpus.sizes.max() < 2:
            raise InputError(f"{name} draws triplets, which need a class with 2 examples or more")

    def draw(self, stage: Stage, count: int) -> list[TripletEpisode]:
        self.check(stage, "a batch")
        sizes = self.corpus.sizes
        ways = stage.ways or len(sizes)
        # Draw each batch's classes, at least one of which has the two examples that an anchor and a
        # positive need. Such classes are sorted first.
        keys = self.rng.random((count, len(sizes)))
        keys[np.arange(count), np.where(sizes > 1, keys, 2).argmin(1)] = -1
        class_ids = keys.argsort(1)[:, :ways]
        class_ids = np.take_along_axis(class_ids, (sizes[class_ids] < 2).argsort(1), 1)

        shape = count, self.size
        same = self.rng.integers((sizes[class_ids] > 1).sum(1, keepdims=True), size=shape)
        other = (same + self.rng.integers(1, ways, size=shape)) % ways
        labels = np.hstack([same, same, other])
        classes = np.take_along_axis(class_ids, labels, 1)
        pairs = self._distinct(sizes[classes[:, : self.size]], 2)
        negatives = self.rng.integers(sizes[classes[:, -self.size :]])
        rows = self.corpus.rows(classes, np.hstack([pairs[..., 0], pairs[..., 1], negatives]))
        texts = self.pool.texts(rows, stage.temperature, self.rng)
        parts = zip(texts, torch.from_numpy(labels), rows, class_ids, strict=True)
        return [TripletEpisode(*part, self.corpus) for part in parts]


class BatchSampler(Sampler):
    """Batches of `size` texts to classify among all the classes, in shuffled epochs."""

    def __init__(
        self, corpus: Corpus, size: int = 64, seed: int = 0, pool: TextPool | None = None
    ) -> None:
        super().__init__(corpus, seed, pool)
        self.size = min(size, len(corpus))
        self._queue = np.empty(0, dtype=np.int64)

    def draw(self, stage: Stage, count: int) -> list[Batch]:
        while len(self._queue) < count * self.size:
            self._queue = np.concatenate([self._queue, self.rng.permutation(len(self.corpus))])
        rows, self._queue = np.split(self._queue, [count * self.size])
        rows = rows.reshape(count, self.size)
        texts = self.pool.texts(rows, stage.temperature, self.rng)
        parts = zip(texts, torch.from_numpy(self.corpus.class_ids[rows]), rows, strict=True)
        class_ids = np.arange(len(self.corpus.classes))
        return [Batch(*part, class_ids, self.corpus) for part in parts]

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "queue": torch.from_numpy(self._queue)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._queue = state["queue"].numpy()
