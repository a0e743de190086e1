"""The probability that no class fits a text."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metacl.prediction.arrays import sigmoid
from metacl.prediction.heads import NamedArrays


@dataclass(frozen=True, eq=False)
class Familiarity(NamedArrays):
    """Measures how similar a text is to a model's examples.

    A head centres embeddings on the examples. That removes what the examples have in common, which
    is just what distinguishes them from unrelated texts. So this class centres on unrelated,
    everyday sentences instead.

    Attributes:
        centre: [D] the mean of those sentences.
        parts: [D, P] 1 where a column is in a part of the embedding.
        part_scales: [P] the square root of each part's share of a cosine.
        examples: [N, D] the examples. These and the next three are transformed by `points`.
        prototypes: [C, D] each class's direction.
        background: [B, D] the everyday sentences.
        none_examples: [G, D] the examples that fit no class, if there are any.
    """

    centre: np.ndarray
    parts: np.ndarray
    part_scales: np.ndarray
    examples: np.ndarray
    prototypes: np.ndarray
    background: np.ndarray
    none_examples: np.ndarray | None = None

    def points(self, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] -> [N, D] at length 1."""
        centred = embeddings - self.centre
        lengths = np.sqrt(np.square(centred) @ self.parts + 1e-12)
        return centred * ((self.part_scales / lengths) @ self.parts.T)

    def cosines(self, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] -> [N, 5] each text's cosines to five references.

        They are the nearest example, the nearest prototype, the mean prototype, the nearest
        everyday sentence, and the nearest "none" example (0 if there is no such example).
        """
        points = self.points(embeddings)
        groups = self.examples, self.prototypes, self.mean_prototype, self.background
        nearest = [(points @ group.T).max(1) for group in groups]
        if self.none_examples is None:
            return np.stack([*nearest, np.zeros_like(nearest[0])], 1)
        return np.stack([*nearest, (points @ self.none_examples.T).max(1)], 1)

    @cached_property
    def mean_prototype(self) -> np.ndarray:
        """[1, D]"""
        return self.prototypes.mean(0, keepdims=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class NoneHead(Familiarity):
    """A logistic regression on `Familiarity.cosines`, with `weights` [5] and one `bias`."""

    weights: np.ndarray
    bias: np.ndarray

    def chances(self, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] -> [N] the probability that no class fits, in fp64."""
        return sigmoid(self.cosines(embeddings).astype(np.float64) @ self.weights + self.bias)
