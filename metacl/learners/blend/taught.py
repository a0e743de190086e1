"""Training a small encoder on episodes, while it learns which texts a larger one finds alike."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from metacl.encoders import FrozenEncoder
from metacl.encoders.transformer import eager_attention
from metacl.episodes import Episode
from metacl.learners.blend.leave_one_out import LeaveOneOutRidge
from metacl.learners.learner import Outcome


class TaughtRidge(LeaveOneOutRidge):
    """`leave-one-out`, plus the mean squared difference from a teacher's similarities.

    Episodes alone make an encoder forget each distinction that their labels do not ask for. The
    teacher keeps those. It embeds each text once, and is no part of the run's weights.

    Args:
        penalty: the ridge penalty, for embeddings whose mean squared length is 1.
        name_weight: the weight of the loss by names alone.
        teacher: a list of transformers, such as `[{model: A}, {model: B, adapter: general}]`. Each
            has the settings of `transformer`, and `adapter` names a start whose adapter it takes.
            In Python, it is an encoder.
        teacher_weight: the weight of the teacher's term.
    """

    def __init__(
        self,
        encoder: Any,
        penalty: PositiveFloat = 0.7,
        name_weight: NonNegativeFloat = 0.5,
        teacher: Any = None,
        teacher_weight: NonNegativeFloat = 100.0,
    ) -> None:
        super().__init__(encoder, penalty, name_weight)
        self.teacher = None if teacher is None else FrozenEncoder(teacher)
        self.teacher_weight = teacher_weight

    def forward(self, episode: Episode) -> Outcome:
        if not self.training or self.teacher is None:
            return super().forward(episode)
        with eager_attention(self.encoder):
            loss, logits, embeddings = super().forward(episode)
        own = centred_cosines(embeddings, self.encoder)
        wanted = centred_cosines(self.teacher(episode.texts), self.teacher)
        return Outcome(loss + self.teacher_weight * F.mse_loss(own, wanted), logits, embeddings)


def centred_cosines(embeddings: Tensor, encoder: Any) -> Tensor:
    """An encoder's embeddings [N, D] -> their cosines about their mean [N, N].

    Each part of the embedding counts the same, although some models spread texts far more widely.
    """
    parts = (embeddings - embeddings.mean(0)).split(getattr(encoder, "part_sizes", encoder.size), 1)
    points = torch.cat([F.normalize(part) for part in parts], 1)
    return points @ points.T / len(parts)
