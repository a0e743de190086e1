"""The prototypical network (Snell et al., 2017)."""

from typing import Any

import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor

from metacl.learners.base import MetricLearner
from metacl.learners.distances import DISTANCES, DistanceName


class Prototypical(MetricLearner):
    """A class's prototype is the mean of its support; a logit is minus the distance to it.

    Args:
        distance: `squared`, `euclidean` or `cosine`.
        scale: multiplies the logits; cosine wants 10 to 20.
        descriptions: add each class's embedded description to its prototype, both at length 1.
    """

    def __init__(
        self,
        encoder: Any,
        distance: DistanceName = "squared",
        scale: PositiveFloat = 1.0,
        descriptions: bool = False,
    ) -> None:
        super().__init__(encoder)
        self.distance, self.scale = DISTANCES[distance], scale
        self.uses_descriptions = descriptions

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        prototypes = support.mean(-2)
        if described is not None:
            prototypes = F.normalize(prototypes, dim=-1) + F.normalize(described, dim=-1)
        return -self.scale * self.distance(queries, prototypes)
