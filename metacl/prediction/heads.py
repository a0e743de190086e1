"""Heads: from embeddings to a score for each class."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from metacl.prediction.arrays import unit_length

NEAREST_SHARE = 1 / 3


class Head(Protocol):
    """A frozen dataclass of arrays. It is saved as `arrays()` and rebuilt as `Kind(**arrays)`."""

    kind: ClassVar[str]

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] -> [N, C]. Rows are independent, and a higher score is a better fit."""

    def arrays(self) -> Mapping[str, np.ndarray]: ...


class NamedArrays:
    """Gives a dataclass of arrays and numbers its `arrays()`. A field that is None is left out."""

    def arrays(self: Any) -> Mapping[str, np.ndarray]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: np.asarray(value) for name, value in values.items() if value is not None}


@dataclass(frozen=True, eq=False)
class PrototypeHead(NamedArrays):
    """Scores a text by its cosines to each class's prototype and to its nearest example.

    Attributes:
        sums: [C, D] of each class's unit embeddings, whitened if there is a whitening.
        class_weights: [C] factors on the scores, which keep common classes from swamping rare ones.
        whitening: [D, D] set only if there are many examples.
        examples: [N, D] the examples' embeddings, kept only if there are few.
        example_classes: [N] each example's class index.
    """

    kind: ClassVar[str] = "prototypes"

    sums: np.ndarray
    class_weights: np.ndarray
    whitening: np.ndarray | None = None
    examples: np.ndarray | None = None
    example_classes: np.ndarray | None = None

    @classmethod
    def fit(cls, embeddings: np.ndarray, class_ids: np.ndarray) -> Self:
        """From unit embeddings [N, D] and their classes [N].

        With many examples, the directions in which a class's own examples vary are shrunk, as in
        linear discriminant analysis. A few examples say too little about those directions, but
        are cheap to compare with one by one.
        """
        embeddings, class_ids = np.asarray(embeddings), np.asarray(class_ids)
        sizes = np.bincount(class_ids)
        sums = class_sums(embeddings, class_ids, len(sizes))
        trust = 0.8 * (1 - 2 * embeddings.shape[1] / max(1, len(embeddings) - len(sizes)))
        if trust <= 0:
            return cls(sums, _class_weights(sums, sizes), None, embeddings, class_ids)
        variances, axes = np.linalg.eigh(
            embeddings.T @ embeddings - sums.T @ (sums / sizes[:, None])
        )
        variances = variances.clip(min=1e-6)
        shrunk = trust * variances / variances.mean() + 1 - trust
        whitening = (axes / np.sqrt(shrunk)).astype(np.float32)
        sums = class_sums(unit_length(embeddings @ whitening), class_ids, len(sizes))
        return cls(sums, _class_weights(sums, sizes), whitening)

    @cached_property
    def prototypes(self) -> np.ndarray:
        """[C, D] at length 1."""
        return unit_length(self.sums)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        points = self._whitened(embeddings)
        return self._with_nearest(points @ self.prototypes.T, points)

    def held_out_scores(
        self, embeddings: np.ndarray, class_ids: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """[rows, C] for some of the rows that the head was fitted on, each one left out."""
        rows = np.asarray(rows)
        points, own = self._whitened(np.asarray(embeddings)[rows]), np.asarray(class_ids)[rows]
        cosines = points @ self.prototypes.T
        cosines[np.arange(len(rows)), own] = (points * unit_length(self.sums[own] - points)).sum(1)
        return self._with_nearest(cosines, points, left_out=rows)

    # Aliases, for compatibility with release 0.1.
    cosines, held_out_cosines = scores, held_out_scores

    def _whitened(self, embeddings: np.ndarray) -> np.ndarray:
        embeddings = np.asarray(embeddings)
        return embeddings if self.whitening is None else unit_length(embeddings @ self.whitening)

    def _with_nearest(
        self, cosines: np.ndarray, points: np.ndarray, left_out: np.ndarray | None = None
    ) -> np.ndarray:
        if self.examples is not None:
            to_examples = points @ self.examples.T
            if left_out is not None:
                to_examples[np.arange(len(points)), left_out] = -1
            nearest = self._classes.highest(to_examples)
            cosines = cosines + NEAREST_SHARE * (nearest - cosines)
        return cosines * self.class_weights

    @cached_property
    def _classes(self) -> "_ExampleClasses":
        return _ExampleClasses(self.example_classes, len(self.sums))


@dataclass(frozen=True, eq=False)
class BlendHead(NamedArrays):
    """Adds a ridge regression's output to the cosines to each prototype and nearest example.

    Attributes:
        centre: [D] subtracted from an embedding, which `column_scales` [D] then multiply.
        coefficients: [D, C] of the regression.
        sums: [C, D], which at length 1 are the prototypes.
        score_weights: [3] of the regression, the prototypes and the nearest examples.
        gate: the weights of the gate that chose all this. Only `add` needs them.
        examples: [N, D] at length 1. Where there are many, the prototypes stand in for them.
        example_classes: [N] each example's class index.
        inflation: how much fine-tuning raised the gate's input statistics; None without
            fine-tuning. Only `add` needs it.
        biases: [C] added to the scores, if it has adapted to unlabelled texts.
    """

    kind: ClassVar[str] = "blend"

    centre: np.ndarray
    column_scales: np.ndarray
    coefficients: np.ndarray
    sums: np.ndarray
    score_weights: np.ndarray
    gate: np.ndarray
    examples: np.ndarray | None = None
    example_classes: np.ndarray | None = None
    inflation: np.ndarray | None = None
    biases: np.ndarray | None = None

    @cached_property
    def prototypes(self) -> np.ndarray:
        """[C, D] at length 1."""
        return unit_length(self.sums)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        points = (np.asarray(embeddings) - self.centre) * self.column_scales
        directions = unit_length(points)
        to_prototypes = to_nearest = directions @ self.prototypes.T
        if self.examples is not None:
            to_nearest = self._classes.highest(directions @ self.examples.T)
        regression, prototypes, nearest = self.score_weights
        regressed = points @ self.coefficients
        scores = regression * regressed + prototypes * to_prototypes + nearest * to_nearest
        return scores if self.biases is None else scores + self.biases

    cosines = scores  # an alias, for compatibility with release 0.1

    @cached_property
    def _classes(self) -> "_ExampleClasses":
        return _ExampleClasses(self.example_classes, len(self.sums))


class _ExampleClasses:
    """The examples' rows sorted by class, to take a maximum over each class in one call."""

    def __init__(self, class_ids: np.ndarray | None, ways: int) -> None:
        assert class_ids is not None
        self.ways, self.order = ways, class_ids.argsort(kind="stable")
        self.present, self.starts = np.unique(class_ids[self.order], return_index=True)

    def highest(self, cosines: np.ndarray) -> np.ndarray:
        """[Q, N] -> [Q, C], with -1 for a class that has no example."""
        found = np.full((len(cosines), self.ways), -1, dtype=cosines.dtype)
        found[:, self.present] = np.maximum.reduceat(cosines[:, self.order], self.starts, axis=1)
        return found


@dataclass(frozen=True, eq=False)
class LinearHead(NamedArrays):
    """Gives each label's log odds, from `weights` [D, C] and `biases` [C].

    Attributes:
        stack: the weights of the logistic regression that combined each label's scores. Only `add`
            needs it.
    """

    kind: ClassVar[str] = "linear"

    weights: np.ndarray
    biases: np.ndarray
    stack: np.ndarray | None = None

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.weights + self.biases


@dataclass(frozen=True, eq=False)
class TwoLayerHead(NamedArrays):
    """A distilled model's network. Its weights are [D, H] and [H, C], and its scores are logits."""

    kind: ClassVar[str] = "two-layer"

    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    output_biases: np.ndarray

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        hidden = np.maximum(embeddings @ self.hidden_weights + self.hidden_biases, 0)
        return hidden @ self.output_weights + self.output_biases


HEADS: dict[str, type[Head]] = {
    head.kind: head for head in (BlendHead, LinearHead, PrototypeHead, TwoLayerHead)
}


def class_sums(embeddings: np.ndarray, class_ids: np.ndarray, classes: int) -> np.ndarray:
    """[N, D] and [N] -> [C, D]"""
    sums = np.zeros((classes, embeddings.shape[1]), dtype=embeddings.dtype)
    np.add.at(sums, class_ids, embeddings)
    return sums


def _class_weights(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[C] factors on the class scores; all 1 if the classes are of equal size.

    A mean of more examples is less noisy, so every text lies nearer to it, which favours common
    classes. The factors remove half of that advantage, on a log scale.
    """
    likeness = (np.square(sums).sum() - sizes.sum()) / max(1, (sizes * (sizes - 1)).sum())
    mean_lengths = np.sqrt((1 + (sizes - 1) * np.clip(likeness, 0.01, 1)) / sizes)
    return np.sqrt(mean_lengths / mean_lengths.max()).astype(np.float32)
