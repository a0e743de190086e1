"""Induction Networks (Geng et al., 2019)."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from metacl.encoders.base import Size
from metacl.episodes import Episode
from metacl.learners.learner import MetricLearner, Outcome


class InductionNetwork(MetricLearner):
    """Dynamic routing makes a class's vector, and a neural tensor layer relates a query to it.

    The sigmoid of a logit is the paper's relation score, and the loss is its squared error.

    Unlike in the paper, embeddings are centred on the support's mean. A ReLU encoder's embeddings
    share a large mean, with which all class vectors look alike and training stays at chance.

    Args:
        iterations: of the routing.
        slices: the matrices of the neural tensor layer.
    """

    scores_stacked_episodes = True

    def __init__(self, encoder: Any, iterations: PositiveInt = 3, slices: Size = 100) -> None:
        super().__init__(encoder)
        self.iterations = iterations
        self.transform = nn.Linear(encoder.size, encoder.size)
        self.tensor = nn.Linear(encoder.size, slices * encoder.size, bias=False)
        self.relation = nn.Linear(slices, 1)
        # Start near the dot product of the query and the class, which is slow to learn.
        with torch.no_grad():
            nn.init.eye_(self.transform.weight)
            self.transform.bias.zero_()
            self.tensor.weight.add_(torch.eye(encoder.size).repeat(slices, 1))
            self.relation.weight.fill_(1 / slices)
            self.relation.bias.fill_(-2.0)  # most pairs are not related

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        centre = support.mean((-3, -2))[..., None, :]
        support, queries = support - centre[..., None, :], queries - centre
        matrices = self.tensor(self.induce(support)).unflatten(-1, (-1, queries.shape[-1]))
        relations = torch.einsum("...csd,...qd->...qcs", matrices, queries).relu()
        return self.relation(relations)[..., 0]

    def induce(self, support: Tensor) -> Tensor:
        """Support [..., C, K, D] -> class vectors [..., C, D], of length below 1."""
        votes = _squash(self.transform(support))
        agreement = torch.zeros_like(votes[..., :1])
        for _ in range(self.iterations):
            classes = _squash((agreement.softmax(-2) * votes).sum(-2))
            agreement = agreement + votes @ classes[..., None]
        return classes

    def forward(self, episode: Episode) -> Outcome:
        outcome = super().forward(episode)
        # A "none" query should relate to no class.
        wanted = F.one_hot(episode.targets, episode.ways + 1)[:, :-1]
        return outcome._replace(loss=(outcome.logits.sigmoid() - wanted).square().sum())


def _squash(vectors: Tensor) -> Tensor:
    """Keep each direction, and map a length n to n^2 / (1 + n^2)."""
    lengths = vectors.norm(dim=-1, keepdim=True)
    return vectors * lengths / (1 + lengths.square())
