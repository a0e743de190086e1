"""MLMAN: the multi-level matching and aggregation network (Ye and Ling, 2019)."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from metacl.encoders.base import Dropout, Size
from metacl.encoders.dropout import FastDropout
from metacl.encoders.pooling import masked_max
from metacl.encoders.precision import autocast
from metacl.encoders.pretrained.packing import has_readable_lengths
from metacl.episodes import Episode
from metacl.learners.learner import Learner, Outcome

# More groups would save more padding, but the LSTM is slow on small batches.
_LENGTH_GROUPS = 3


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
        self.fusion = Fusion(4 * state_size, hidden)
        self.dropout = FastDropout(dropout)
        # Two one-way LSTMs on padded input are the BiLSTM, and far faster than packed sequences.
        self.forwards = nn.LSTM(hidden, hidden, batch_first=True)
        self.backwards = nn.LSTM(hidden, hidden, batch_first=True)

    def forward(
        self, support: Tensor, support_mask: Tensor, queries: Tensor, query_mask: Tensor
    ) -> Tensor:
        """Support [C, K, L, D] and queries [Q, L, D] -> [Q, C, K + 1, 4 * hidden], query last."""
        examples, masks = support.flatten(0, 1), support_mask.flatten(0, 1)
        groups = _alike_in_length(masks)
        parts = [
            self._match(examples[rows, :size], masks[rows, :size], queries, query_mask)
            for rows, size in groups
        ]
        order = torch.cat([rows for rows, _ in groups]).argsort()
        by_example = torch.cat(parts, 1)[:, order].unflatten(1, support.shape[:2])
        # A query attends to all of a class's examples, chained into one text.
        chained = support.flatten(1, 2), support_mask.flatten(1)
        by_query = self._match(queries, query_mask, *chained).transpose(0, 1)
        return torch.cat([by_example, by_query[:, :, None]], 2)

    def _match(self, own: Tensor, mask: Tensor, others: Tensor, others_mask: Tensor) -> Tensor:
        """Each text [N, L, D] beside each of the others [M, S, D] -> [M, N, 4 * hidden]."""
        affinity = torch.einsum("nld,msd->mnls", own, others)
        attention = affinity.masked_fill(~others_mask[:, None, None], -torch.inf).softmax(3)
        sentences = self.dropout(self.fusion(own, others, attention)).flatten(0, 1)
        return self._aggregate(sentences, mask.repeat(len(others), 1)).unflatten(0, (-1, len(own)))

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


class Fusion(nn.Linear):
    """A layer on each token's [own, matched, |own - matched|, own * matched]."""

    def forward(self, own: Tensor, others: Tensor, attention: Tensor) -> Tensor:  # type: ignore[override]
        """[N, L, D], [M, S, D] and the attention between them [M, N, L, S] -> [M, N, L, hidden]."""
        attend = partial(torch.einsum, "mnls,msd->mnld", attention)
        matched = attend(others)
        own = own.to(matched.dtype)
        for_own, for_matched, for_distance, for_product = self.weight.chunk(4, 1)
        # These two terms are projected once for each text, and not for each pair of texts.
        fused = F.linear(own, for_own, self.bias) + attend(F.linear(others, for_matched))
        fused = fused + F.linear((own - matched).abs(), for_distance)
        return (fused + F.linear(own * matched, for_product)).relu()


def _alike_in_length(mask: Tensor) -> list[tuple[Tensor, int]]:
    """Groups of texts, each as its rows of `mask` [N, L] and its greatest length."""
    if not has_readable_lengths(mask):
        return [(torch.arange(len(mask), device=mask.device), mask.shape[1])]
    lengths = mask.sum(1)
    groups = lengths.argsort(stable=True).chunk(_LENGTH_GROUPS)
    return [(rows, int(lengths[rows[-1]])) for rows in groups]
