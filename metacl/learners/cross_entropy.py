"""The cross-entropy baseline of Wei et al. (2021)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from metacl.encoders.base import Dropout, Size
from metacl.encoders.dropout import FastDropout
from metacl.episodes import Batch, Episode, TripletEpisode
from metacl.errors import InputError
from metacl.learners.learner import Learner, Outcome


class SoftmaxNetwork(Learner):
    """The triplet network's layers with a softmax over the training classes, on the mean loss.

    It ignores an episode's support, so it cannot be tested on unseen classes.

    Args:
        hidden: the size of the tanh layer.
        dropout: after the tanh layer.
        classes: the training labels.
    """

    tasks = (Batch, Episode, TripletEpisode)

    def __init__(
        self,
        encoder: Any,
        hidden: Size = 200,
        dropout: Dropout = 0.4,
        *,
        classes: Sequence[Any],
    ) -> None:
        super().__init__(encoder)
        self.columns = {label: column for column, label in enumerate(classes)}
        self.hidden = nn.Sequential(
            nn.Linear(encoder.size, hidden), nn.Tanh(), FastDropout(dropout)
        )
        self.output = nn.Linear(hidden, len(classes))

    def forward(self, episode: Batch) -> Outcome:
        try:
            columns = [self.columns[label] for label in episode.classes]
        except KeyError as error:
            raise InputError(f"the cross-entropy learner never saw the class {error}") from error
        embeddings = self.hidden(self.encoder(episode.texts))
        logits = self.output(embeddings)[:, columns]
        loss = F.cross_entropy(logits, episode.labels)
        if isinstance(episode, TripletEpisode):
            candidates = episode.labels.view(3, -1)[1:].T
            return Outcome(loss, torch.gather(logits[: episode.size], 1, candidates), embeddings)
        return Outcome(loss, logits[-len(episode.targets) :], embeddings)
