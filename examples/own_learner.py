"""A learner of your own: a matching network. own_learner.yaml trains it."""

import torch.nn.functional as F
from torch import nn

from metacl import Outcome
from metacl.episodes import Episode


class MatchingNetwork(nn.Module):
    """Each support example votes for its class, weighted by its similarity to the query."""

    def __init__(self, encoder: nn.Module, sharpness: float = 10.0) -> None:
        super().__init__()
        self.encoder, self.sharpness = encoder, sharpness

    def forward(self, episode: Episode) -> Outcome:
        embeddings = F.normalize(self.encoder(episode.texts))  # [C * K + Q, D]
        support, queries = episode.split(embeddings)  # [C, K, D] and [Q, D]
        votes = self.sharpness * support @ queries.T  # [C, K, Q]
        return Outcome.of(episode, votes.logsumexp(1).T, embeddings)
