"""A transductive learner: prototypes refined by soft k-means (Ren et al., 2018)."""

from typing import Any

from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from metacl.learners.learner import FittedLearner
from metacl.learners.metric.distances import DISTANCES, DistanceName


class SoftKMeans(FittedLearner):
    """Each query joins each class's mean with its probability of that class, and is scored again.

    So a query's logits depend on the queries that come with it. It does not assume that their
    classes are equally common.

    Args:
        iterations: of the refinement; 0 gives the prototypical network.
        distance: `squared`, `euclidean` or `cosine`.
        scale: multiplies the logits; use 10 to 20 with `cosine`.
    """

    def __init__(
        self,
        encoder: Any,
        iterations: NonNegativeInt = 1,
        distance: DistanceName = "squared",
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder)
        self.iterations, self.distance, self.scale = iterations, DISTANCES[distance], scale

    def fit_and_score(self, examples: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
        sums, counts = labels.T @ examples, labels.sum(0)[:, None]
        prototypes = sums / counts
        for _ in range(self.iterations):
            shares = (-self.scale * self.distance(queries, prototypes)).softmax(-1).mT
            prototypes = (sums + shares @ queries) / (counts + shares.sum(-1, keepdim=True))
        return -self.scale * self.distance(queries, prototypes)
