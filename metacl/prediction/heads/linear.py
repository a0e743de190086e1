"""The default head for several labels a row."""

from dataclasses import dataclass
from typing import ClassVar

from metacl.numerics import Array


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Gives each label's log odds, from `weights` [D, C] and `biases` [C].

    Attributes:
        stacking_weights: of the logistic regression that combined each label's scores. Only an
            edit needs them.
    """

    kind: ClassVar[str] = "linear"

    weights: Array
    biases: Array
    stacking_weights: Array | None = None

    def scores(self, embeddings: Array) -> Array:
        return embeddings @ self.weights + self.biases
