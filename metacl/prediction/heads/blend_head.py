"""The default head for one label a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from metacl.numerics import Array, class_maxima, unit_length


@dataclass(frozen=True, eq=False)
class BlendHead:
    """Adds a ridge regression's output to the cosines to each prototype and nearest example.

    Attributes:
        centre: [D] subtracted from an embedding, which `column_scales` [D] then multiply.
        coefficients: [D, C] of the regression.
        sums: [C, D], which at length 1 are the prototypes.
        score_weights: [3] of the regression, the prototypes and the nearest examples.
        examples: [N, D] at length 1. Where there are many, the prototypes stand in for them.
        example_classes: [N] each example's class index.
        biases: [C] added to the scores, if it has adapted to unlabelled texts.
        gate: the weights of the gate that chose all this. Only an edit needs them.
        tuning_shift: how much fine-tuning raised the gate's input statistics; None without
            fine-tuning. Only an edit needs it.
    """

    kind: ClassVar[str] = "blend"

    centre: Array
    column_scales: Array
    coefficients: Array
    sums: Array
    score_weights: Array
    examples: Array | None = None
    example_classes: Array | None = None
    biases: Array | None = None
    gate: Array | None = None
    tuning_shift: Array | None = None

    @cached_property
    def prototypes(self) -> Array:
        """[C, D] at length 1."""
        return unit_length(self.sums)

    def features(self, embeddings: Array) -> Array:
        """[N, D] -> [N, D] what the regression reads."""
        return (embeddings - self.centre) * self.column_scales

    def scores(self, embeddings: Array) -> Array:
        features = self.features(embeddings)
        directions = unit_length(features)
        to_examples = None if self.examples is None else directions @ self.examples.T
        return self.added(features @ self.coefficients, directions @ self.prototypes.T, to_examples)

    def added(self, regressed: Array, to_prototypes: Array, to_examples: Array | None) -> Array:
        """The scores [Q, C], from two of that shape and the cosines to the examples [Q, N]."""
        to_nearest = to_prototypes
        if to_examples is not None:
            to_nearest = class_maxima(to_examples, self.example_classes, len(self.sums))
        weights = self.score_weights
        scores = weights[0] * regressed + weights[1] * to_prototypes + weights[2] * to_nearest
        return scores if self.biases is None else scores + self.biases
