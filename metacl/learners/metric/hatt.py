"""PN-HATT: the prototypical network with hybrid attention (Gao et al., 2019)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from metacl.encoders.base import Dropout
from metacl.encoders.dropout import FastDropout
from metacl.encoders.precision import autocast
from metacl.errors import InputError
from metacl.learners.learner import MetricLearner


class HybridAttention(MetricLearner):
    """Attends to a class's examples by their similarity to the query, and also to its features.

    Args:
        dropout: within the feature attention.
        scale: multiplies the logits. At 1, SGD's first steps can push every feature's weight below
            0, where the ReLU gives no gradient to recover.
        shots: K, to which the feature attention's kernels are tied.
    """

    def __init__(
        self, encoder: Any, dropout: Dropout = 0.2, scale: PositiveFloat = 0.1, *, shots: int
    ) -> None:
        super().__init__(encoder)
        self.shots, self.scale = shots, scale
        keep_rows = (0, 0, (shots - 1) // 2, shots // 2)
        merge_rows = nn.Conv2d(64, 1, (shots, 1), stride=(shots, 1))
        self.feature_attention = nn.Sequential(
            *(nn.ZeroPad2d(keep_rows), nn.Conv2d(1, 32, (shots, 1)), nn.ReLU()),
            *(nn.ZeroPad2d(keep_rows), nn.Conv2d(32, 64, (shots, 1)), nn.ReLU()),
            *(FastDropout(dropout), merge_rows, nn.ReLU()),
        )
        # Feature weights near 1 start it as a plain prototypical network. At or below 0, the ReLU
        # would pass no gradient.
        assert merge_rows.bias is not None
        nn.init.ones_(merge_rows.bias)
        self.instance_attention = nn.Linear(encoder.size, encoder.size)

    def check_shots(self, shots: int) -> None:
        if shots != self.shots:
            raise InputError(
                f"this PN-HATT learner is built for {self.shots} shots and cannot take {shots}; "
                f"train one with episodes.shots={shots}"
            )

    def score_unequal(
        self, support: Sequence[Tensor], queries: Tensor, described: Tensor | None = None
    ) -> Tensor:
        """The mean score over rounds of K examples a class. Smaller classes repeat examples."""
        rounds = math.ceil(max(map(len, support)) / self.shots)
        scores = []
        for turns in torch.arange(rounds * self.shots, device=queries.device).split(self.shots):
            examples = torch.stack([own[turns % len(own)] for own in support])
            scores.append(self.score(examples, queries))
        return torch.stack(scores).mean(0)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        self.check_shots(support.shape[-2])
        images = support.flatten(0, -3)[:, None]
        with autocast(getattr(self.encoder, "precision", "fp32"), support.device):
            weights = self.feature_attention(images)
        weights = self.scale * weights.to(support.dtype).reshape(*support.shape[:-2], -1)

        keys = self.instance_attention(support)[..., None, :, :, :]
        asked = self.instance_attention(queries)[..., None, None, :]
        attention = (keys * asked).tanh().sum(-1).softmax(-1)  # [..., Q, C, K]
        prototypes = torch.einsum("...qck,...ckd->...qcd", attention, support)
        return -(weights[..., None, :, :] * (prototypes - queries[..., None, :]).square()).sum(-1)
