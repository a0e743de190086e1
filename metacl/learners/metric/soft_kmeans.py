"""A transductive learner: prototypes refined by soft k-means (Ren et al., 2018)."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from metacl.learners.learner import MetricLearner
from metacl.learners.metric.distances import DISTANCES, DistanceName


class SoftKMeans(MetricLearner):
    """Each query joins each class's mean with its probability of that class, and is scored again.

    So a query's logits depend on the queries that come with it. It does not assume that their
    classes are equally common.

    Args:
        iterations: of the refinement; 0 gives the prototypical network.
        distance: `squared`, `euclidean` or `cosine`.
        scale: multiplies the logits; use 10 to 20 with `cosine`.
    """

    scores_stacked_episodes = True

    def __init__(
        self,
        encoder: Any,
        iterations: NonNegativeInt = 1,
        distance: DistanceName = "squared",
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder)
        self.iterations, self.distance, self.scale = iterations, DISTANCES[distance], scale

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        return self._refine(support.sum(-2), support.shape[-2], queries)

    def score_unequal(
        self, support: Sequence[Tensor], queries: Tensor, described: Tensor | None = None
    ) -> Tensor:
        sums = torch.stack([examples.sum(0) for examples in support])
        return self._refine(sums, sums.new_tensor([[len(own)] for own in support]), queries)

    def _refine(self, sums: Tensor, counts: Tensor | int, queries: Tensor) -> Tensor:
        """The support's sums [..., C, D] and counts [C, 1], queries [..., Q, D] -> [..., Q, C]."""
        prototypes = sums / counts
        for _ in range(self.iterations):
            shares = (-self.scale * self.distance(queries, prototypes)).softmax(-1).mT
            prototypes = (sums + shares @ queries) / (counts + shares.sum(-1, keepdim=True))
        return -self.scale * self.distance(queries, prototypes)
