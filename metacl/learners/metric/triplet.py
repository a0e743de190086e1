"""The triplet network of Wei et al. (2021), with nearest-neighbour prediction."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from metacl.encoders.base import Dropout, Size
from metacl.encoders.dropout import FastDropout
from metacl.episodes import Episode, TripletEpisode
from metacl.learners.learner import MetricLearner, Outcome
from metacl.learners.metric.distances import DISTANCES, Distance, DistanceName
from metacl.learners.metric.mining import MINERS, Miner, MinerName, choose, triplet_loss


class TripletNetwork(MetricLearner):
    """Two layers on an encoder, trained to put a text nearer its own class than any other.

    In a batch of triplets, a miner other than `random` chooses each negative anew among the whole
    batch. In a C-way episode each query is an anchor, with each of its class's support as a
    positive and the other classes' support as the candidates.

    Args:
        hidden: the size of the tanh layer.
        size: the size of the output.
        dropout: after the tanh layer.
        margin: how much nearer than the negative the positive should be.
        distance: `cosine`, `euclidean` or `squared`; from Python also a function.
        miner: `random`, `hard`, `semi-hard` or `hardest`; from Python also a function.
    """

    tasks = (Episode, TripletEpisode)
    scores_classes_apart = True

    def __init__(
        self,
        encoder: Any,
        hidden: Size = 200,
        size: Size = 40,
        dropout: Dropout = 0.4,
        margin: PositiveFloat = 0.4,
        distance: DistanceName | Distance = "cosine",
        miner: MinerName | Miner = "hard",
    ) -> None:
        super().__init__(encoder)
        self.hidden = nn.Sequential(
            nn.Linear(encoder.size, hidden), nn.Tanh(), FastDropout(dropout)
        )
        self.output = nn.Linear(hidden, size)
        self.margin = margin
        self.distance = DISTANCES[distance] if isinstance(distance, str) else distance
        self.scores_stacked_episodes = isinstance(distance, str)  # a user's may take only matrices
        self.miner = MINERS[miner] if isinstance(miner, str) else miner

    def embed(self, texts: Sequence[str]) -> Tensor:
        return self.output(self.hidden(self.encoder(texts)))

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        """Minus the distance to each class's nearest example."""
        distances = self.distance(queries, support.flatten(-3, -2))
        return -distances.unflatten(-1, support.shape[-3:-1]).amin(-1)

    def forward(self, episode: Episode | TripletEpisode) -> Outcome:
        embeddings = self.embed(episode.texts)
        if isinstance(episode, TripletEpisode):
            return self._on_triplets(episode, embeddings)
        support, queries = episode.split(embeddings)
        distances = self.distance(queries, support.flatten(0, 1))
        by_class = distances.unflatten(1, support.shape[:2])
        known = len(queries) - episode.none_queries
        targets = episode.targets[:known]
        to_positive = by_class[torch.arange(known), targets].flatten()
        candidates = distances[:known], targets[:, None] == episode.support_labels
        loss = self._mined_loss(
            to_positive, *(part.repeat_interleave(episode.shots, 0) for part in candidates)
        )
        if episode.none_queries:
            # A "none" query should be farther from its nearest example than other queries are from
            # their positives.
            loss = loss + triplet_loss(to_positive[:, None], distances[known:].amin(1), self.margin)
        return Outcome(loss, -by_class.amin(2), embeddings)

    def _on_triplets(self, episode: TripletEpisode, embeddings: Tensor) -> Outcome:
        size = episode.size
        distances = self.distance(embeddings[:size], embeddings)
        to_positive, to_drawn = distances.diagonal(size), distances.diagonal(2 * size)
        if self.miner is MINERS["random"]:
            loss = triplet_loss(to_positive, to_drawn, self.margin)
        else:
            same = episode.labels[:size, None] == episode.labels
            loss = self._mined_loss(to_positive, distances, same)
        return Outcome(loss, -torch.stack([to_positive, to_drawn], 1), embeddings)

    def _mined_loss(self, to_positive: Tensor, distances: Tensor, same_class: Tensor) -> Tensor:
        """The triplet loss for `to_positive` [P], with negatives mined from `distances` [P, M]."""
        to_candidate = distances.detach().masked_fill(same_class, torch.inf)
        chosen, mined = choose(self.miner(to_positive.detach()[:, None], to_candidate, self.margin))
        to_negative = distances.gather(1, chosen[:, None])[:, 0]
        return triplet_loss(to_positive, to_negative, self.margin, mined)
