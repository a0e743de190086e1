"""The probability that no class fits a text."""

from dataclasses import dataclass, replace
from typing import Self

from metacl.numerics import Array, library_of, sigmoid


@dataclass(frozen=True, eq=False)
class Familiarity:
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

    centre: Array
    parts: Array
    part_scales: Array
    examples: Array
    prototypes: Array
    background: Array
    none_examples: Array | None = None

    def points(self, embeddings: Array) -> Array:
        """[N, D] -> [N, D] at length 1."""
        centred = embeddings - self.centre
        lengths = (centred**2 @ self.parts + 1e-12) ** 0.5
        return centred * ((self.part_scales / lengths) @ self.parts.T)

    def cosines(self, embeddings: Array) -> Array:
        """[N, D] -> [N, 5] each text's cosines to five references.

        They are the nearest example, the nearest prototype, the mean prototype, the nearest
        everyday sentence, and the nearest "none" example (0 if there is no such example).
        """
        xp, points = library_of(embeddings), self.points(embeddings)
        mean_prototype = self.prototypes.mean(0)[None]
        none_examples = 0 * mean_prototype if self.none_examples is None else self.none_examples
        groups = self.examples, self.prototypes, mean_prototype, self.background, none_examples
        return xp.stack([xp.amax(points @ group.T, 1) for group in groups], 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class NoneHead(Familiarity):
    """A logistic regression on `Familiarity.cosines`, with `weights` [5] and one `bias`."""

    weights: Array
    bias: Array

    def chances(self, embeddings: Array) -> Array:
        """[N, D] -> [N] the probability that no class fits."""
        return sigmoid(self.cosines(embeddings) @ self.weights + self.bias)

    def shifted(self, log_odds: float) -> Self:
        """The head with this added to every text's log odds, as another share of none requires."""
        return replace(self, bias=self.bias + log_odds)
