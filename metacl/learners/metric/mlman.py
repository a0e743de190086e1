"""MLMAN: the multi-level matching and aggregation network (Ye and Ling, 2019)."""

from contextlib import nullcontext
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from metacl.encoders.base import Dropout, Size
from metacl.encoders.dropout import FastDropout
from metacl.encoders.pooling import masked_max
from metacl.encoders.precision import autocast
from metacl.episodes import Episode
from metacl.learners.learner import Learner, Outcome


class MLMAN(Learner):
    """Matches each query with each class token by token, then example by example.

    Args:
        hidden: the size of the fusion layer, of each LSTM direction and of the matching MLP.
        dropout: before the LSTM.
        consistency: the weight of the support's spread round its prototype, against the mean
            cross-entropy.
        chunk_tokens: the queries go through the LSTM in chunks of about this many tokens, which
            bounds the memory.
    """

    def __init__(
        self,
        encoder: Any,
        hidden: Size = 100,
        dropout: Dropout = 0.2,
        consistency: NonNegativeFloat = 1.0,
        chunk_tokens: PositiveInt = 100_000,
    ) -> None:
        super().__init__(encoder)
        self.consistency, self.chunk_tokens = consistency, chunk_tokens
        self.local_matching = LocalMatching(encoder.state_size, hidden, dropout)
        first, last = nn.Linear(8 * hidden, hidden), nn.Linear(hidden, 1)
        self.matching = nn.Sequential(first, nn.ReLU(), last)
        # Initialise the MLP as a negative distance between its two inputs, which it is slow to
        # learn.
        with torch.no_grad():
            projection = nn.init.normal_(first.weight[:, : 4 * hidden], std=hidden**-0.5)
            first.weight[:, 4 * hidden :] = -projection
            first.bias.zero_()
            last.weight.fill_(-5 / hidden**0.5)

    def forward(self, episode: Episode) -> Outcome:
        states, mask = self.encoder.token_states(episode.texts)
        (support, queries), (support_mask, query_mask) = episode.split(states), episode.split(mask)
        size = max(1, self.chunk_tokens // (episode.ways * (episode.shots + 1) * mask.shape[1]))
        recompute = size < len(queries) and torch.is_grad_enabled()
        # Pass the weights explicitly, so that a checkpointed chunk is recomputed with these same
        # ones, even if they are temporary substitutes.
        weights = dict(self.local_matching.named_parameters())
        matched = []
        for chunk in zip(queries.split(size), query_mask.split(size), strict=True):
            call: Any = self.local_matching, weights, (support, support_mask, *chunk)
            with autocast(getattr(self.encoder, "precision", "fp32"), states.device):
                matched.append(
                    checkpoint(functional_call, *call, use_reentrant=False)
                    if recompute
                    else functional_call(*call)
                )
        vectors = torch.cat(matched).to(states.dtype)
        examples, query = vectors.split([episode.shots, 1], dim=2)  # [Q, C, K or 1, 4 * hidden]

        attention = self.matching(torch.cat([query.expand_as(examples), examples], -1)).softmax(2)
        prototypes = (attention * examples).sum(2, keepdim=True)
        logits = self.matching(torch.cat([query, prototypes], -1)).flatten(1)
        spread = (examples - prototypes).square().sum(-1).mean()

        outcome = Outcome.of(episode, logits, masked_max(states, mask))
        return outcome._replace(loss=outcome.loss + self.consistency * len(queries) * spread)


class LocalMatching(nn.Module):
    """Local matching, fusion and aggregation, for every query and class."""

    def __init__(self, state_size: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.fusion = nn.Linear(4 * state_size, hidden)
        self.dropout = FastDropout(dropout)
        # Two one-way LSTMs on padded input are the BiLSTM, and far faster than packed sequences.
        self.forwards = nn.LSTM(hidden, hidden, batch_first=True)
        self.backwards = nn.LSTM(hidden, hidden, batch_first=True)

    def forward(
        self, support: Tensor, support_mask: Tensor, queries: Tensor, query_mask: Tensor
    ) -> Tensor:
        """Support [C, K, L, D] and queries [Q, L, D] -> [Q, C, K + 1, 4 * hidden], query last."""
        chained, chained_mask = support.flatten(1, 2), support_mask.flatten(1)
        affinity = torch.einsum("csd,qld->qcsl", chained, queries)
        to_query = affinity.masked_fill(~query_mask[:, None, None], -torch.inf).softmax(3)
        to_support = affinity.masked_fill(~chained_mask[..., None], -torch.inf).softmax(2)
        fused_support = self._fuse(chained[None], torch.einsum("qcsl,qld->qcsd", to_query, queries))
        fused_query = self._fuse(
            queries[:, None], torch.einsum("qcsl,csd->qcld", to_support, chained)
        )

        shape = len(queries), len(support), -1, queries.shape[1]
        masks = [support_mask[None].expand(shape), query_mask[:, None, None].expand(shape)]
        mask = torch.cat(masks, 2).flatten(0, 2)
        sentences = torch.cat([fused_support, fused_query], 2).view(*mask.shape, -1)
        return self._aggregate(self.dropout(sentences), mask).unflatten(0, shape[:3])

    def _fuse(self, own: Tensor, matched: Tensor) -> Tensor:
        own = own.to(matched.dtype)
        parts = [own.expand_as(matched), matched, (own - matched).abs(), own * matched]
        return self.fusion(torch.cat(parts, -1)).relu()

    def _aggregate(self, sentences: Tensor, mask: Tensor) -> Tensor:
        """[N, L, hidden] -> [N, 4 * hidden]. Pooling ignores order, so one half stays reversed."""
        lengths = mask.sum(1, keepdim=True)
        count, longest = mask.shape
        positions = torch.arange(count * longest, device=mask.device).view(count, longest)
        mirror = (positions[:, :1] + (lengths - 1 - positions[:1]) % longest).flatten()
        mirrored = sentences.flatten(0, 1).index_select(0, mirror).view_as(sentences)
        # Under autocast, cuDNN's LSTM runs in fp16, whose small gradients vanish with no scaler.
        on_gpu = mask.device.type != "cpu"
        if on_gpu:
            sentences, mirrored = (s.to(self.fusion.weight.dtype) for s in (sentences, mirrored))
        with autocast("fp32", mask.device) if on_gpu else nullcontext():
            states = torch.cat([self.forwards(sentences)[0], self.backwards(mirrored)[0]], -1)
        mean = (mask[:, None].to(states.dtype) @ states)[:, 0] / lengths
        return torch.cat([masked_max(states, mask), mean], -1)
