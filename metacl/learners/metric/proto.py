"""The prototypical network (Snell et al., 2017)."""

from typing import Any

import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor

from metacl.learners.learner import MetricLearner
from metacl.learners.metric.distances import DISTANCES, DistanceName


class Prototypical(MetricLearner):
    """A class's prototype is the mean of its support; a logit is minus the distance to it.

    Args:
        distance: `squared`, `euclidean` or `cosine`.
        scale: multiplies the logits; use 10 to 20 with `cosine`.
        descriptions: turn each prototype half-way towards its class's embedded description. With
            no support, the description is the prototype.
    """

    scores_classes_apart = True
    scores_stacked_episodes = True

    def __init__(
        self,
        encoder: Any,
        distance: DistanceName = "squared",
        scale: PositiveFloat = 1.0,
        descriptions: bool = False,
    ) -> None:
        super().__init__(encoder)
        self.distance, self.scale = DISTANCES[distance], scale
        self.uses_descriptions = self.zero_shot = descriptions

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        if described is None:
            prototypes = support.mean(-2)
        elif not support.shape[-2]:
            prototypes = described
        else:
            means = support.mean(-2)
            between = F.normalize(means, dim=-1) + F.normalize(described, dim=-1)
            # Rescale to the mean's length, so that Euclidean distances to the texts stay
            # meaningful.
            prototypes = F.normalize(between, dim=-1) * means.norm(dim=-1, keepdim=True)
        return -self.scale * self.distance(queries, prototypes)
