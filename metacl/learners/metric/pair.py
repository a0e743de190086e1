"""A transformer that reads a query and an example together, after BERT-PAIR (Gao et al., 2019)."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from metacl.encoders import TransformerEncoder
from metacl.episodes import Episode
from metacl.errors import InputError
from metacl.learners.learner import Learner, Outcome

_PAIRS_IN_A_PASS = 64


class PairMatcher(Learner):
    """Scores a query against each example in one pass over both. A class gets its examples' mean.

    A pair's score is the cosine between its two texts' embeddings, plus a linear layer on their
    product that starts at zero. A step costs one pass for each query and example, so keep episodes
    small with `episodes.max_queries`.

    Args:
        scale: multiplies the cosine.
    """

    def __init__(self, encoder: Any, scale: PositiveFloat = 20.0) -> None:
        super().__init__(encoder)
        if not isinstance(encoder, TransformerEncoder):
            raise InputError("the pair learner needs encoder.kind=transformer, and not frozen")
        encoder.check_room_for_pairs()
        self.scale = scale
        self.correction = nn.Linear(encoder.size, 1, bias=False)
        nn.init.zeros_(self.correction.weight)

    def forward(self, episode: Episode) -> Outcome:
        pairs = [(example, query) for query in episode.queries for example in episode.support]
        passes = range(0, len(pairs), _PAIRS_IN_A_PASS)
        both = torch.cat([self.encoder.in_pairs(pairs[i : i + _PAIRS_IN_A_PASS]) for i in passes])
        # Each is [Q, C * K, D].
        examples, queries = both.unflatten(0, (len(episode.queries), -1)).unbind(2)
        logits = self._scores(examples, queries).unflatten(1, (episode.ways, -1)).mean(2)
        return Outcome.of(episode, logits, torch.cat([examples.mean(0), queries.mean(1)]))

    def _scores(self, examples: Tensor, queries: Tensor) -> Tensor:
        cosines = F.cosine_similarity(examples, queries, -1)
        return self.scale * cosines + self.correction(examples * queries)[..., 0]
