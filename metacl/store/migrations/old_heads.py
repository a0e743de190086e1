"""The heads that only stored models have. An edit replaces them by today's."""

from dataclasses import dataclass
from typing import ClassVar

from metacl.numerics import Array, class_maxima, library_of, unit_length

_NEAREST_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class PrototypeHead:
    """Of release 0.1, and of `--head prototypes` in 0.2: cosines to prototypes and to examples.

    Attributes:
        sums: [C, D] of each class's unit embeddings, whitened if there is a whitening.
        class_weights: [C] factors on the scores, which keep common classes from swamping rare ones.
        whitening: [D, D] set only if there are many examples.
        examples: [N, D] the examples' embeddings, kept only if there are few.
        example_classes: [N] each example's class index.
    """

    kind: ClassVar[str] = "prototypes"

    sums: Array
    class_weights: Array
    whitening: Array | None = None
    examples: Array | None = None
    example_classes: Array | None = None

    def scores(self, embeddings: Array) -> Array:
        points = embeddings if self.whitening is None else unit_length(embeddings @ self.whitening)
        cosines = points @ unit_length(self.sums).T
        if self.examples is not None:
            nearest = class_maxima(points @ self.examples.T, self.example_classes, len(self.sums))
            cosines = cosines + _NEAREST_SHARE * (nearest - cosines)
        return cosines * self.class_weights


@dataclass(frozen=True)
class LogarithmHead:
    """Of an export of release 0.1, whose graph gives probabilities."""

    kind: ClassVar[str] = "logarithm"

    def scores(self, embeddings: Array) -> Array:
        return library_of(embeddings).log(embeddings.clip(min=1e-37))
