"""The head of a distilled model."""

from dataclasses import dataclass
from typing import ClassVar

from metacl.numerics import Array


@dataclass(frozen=True, eq=False)
class TwoLayerHead:
    """A small network. Its weights are [D, H] and [H, C], and its scores are logits."""

    kind: ClassVar[str] = "two-layer"

    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def scores(self, embeddings: Array) -> Array:
        hidden = (embeddings @ self.hidden_weights + self.hidden_biases).clip(min=0)
        return hidden @ self.output_weights + self.output_biases
