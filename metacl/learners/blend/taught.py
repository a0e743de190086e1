"""Training a small encoder on episodes, while it learns which texts a larger one finds alike."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from metacl.encoders import FrozenEncoder
from metacl.encoders.joined import members_of
from metacl.encoders.transformer import eager_attention
from metacl.episodes import Episode
from metacl.errors import InputError
from metacl.learners.blend.leave_one_out import LeaveOneOutRidge, texts_and_names
from metacl.learners.learner import Outcome


class TaughtRidge(LeaveOneOutRidge):
    """`leave-one-out`, plus the mean squared difference from a teacher's similarities.

    Episodes alone make an encoder forget each distinction that their labels do not ask for. The
    teacher keeps those. It embeds each text and class name once, and is no part of the run's
    weights.

    Args:
        penalty: the ridge penalty, for embeddings whose mean squared length is 1.
        name_weight: the weight of the loss by names alone.
        teacher: a list of transformers, such as `[{model: A}, {model: B, adapter: general}]`. Each
            has the settings of `transformer`, and `adapter` names a start whose adapter it takes.
            In Python, it is an encoder.
        teacher_weight: the weight of the teacher's similarities.
        copy_weight: the weight of the squared distance from the embeddings of the teacher's last
            transformer. It suits a student that was cut down from that transformer.
    """

    def __init__(
        self,
        encoder: Any,
        penalty: PositiveFloat = 0.7,
        name_weight: NonNegativeFloat = 0.5,
        teacher: Any = None,
        teacher_weight: NonNegativeFloat = 100.0,
        copy_weight: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__(encoder, penalty, name_weight)
        self.teacher = None if teacher is None else FrozenEncoder(teacher)
        if teacher is not None and copy_weight and members_of(teacher)[-1].size != encoder.size:
            raise InputError(
                "learner.copy_weight needs a student whose embedding is as wide as that of the "
                "teacher's last transformer; check their models and inner_layer"
            )
        self.teacher_weight, self.copy_weight = teacher_weight, copy_weight

    def forward(self, episode: Episode) -> Outcome:
        if not self.training or self.teacher is None:
            return super().forward(episode)
        texts = texts_and_names(episode)
        with eager_attention(self.encoder):
            own, wanted = self.embed(texts), self.teacher(texts)
        loss, logits, embeddings = self.outcome(episode, own)
        similarities = centred_cosines(own, self.encoder), centred_cosines(wanted, self.teacher)
        loss = loss + self.teacher_weight * F.mse_loss(*similarities)
        if self.copy_weight:
            last = F.normalize(wanted[:, -self.encoder.size :])
            loss = loss + self.copy_weight * relative_error(own, last, self.encoder)
        return Outcome(loss, logits, embeddings)


def relative_error(embeddings: Tensor, wanted: Tensor, encoder: Any) -> Tensor:
    """The squared distance between two [N, D] as a share of the second's variance, by part."""
    sizes = getattr(encoder, "part_sizes", encoder.size)
    errors = (embeddings - wanted).square().mean(0).split(sizes)
    variances = wanted.var(0, correction=0).split(sizes)
    shares = [e.sum() / v.sum().clamp(min=1e-4) for e, v in zip(errors, variances, strict=True)]
    return torch.stack(shares).mean()


def centred_cosines(embeddings: Tensor, encoder: Any) -> Tensor:
    """An encoder's embeddings [N, D] -> their cosines about their mean [N, N].

    Each part of the embedding counts the same, although some models spread texts far more widely.
    """
    parts = (embeddings - embeddings.mean(0)).split(getattr(encoder, "part_sizes", encoder.size), 1)
    points = torch.cat([F.normalize(part) for part in parts], 1)
    return points @ points.T / len(parts)
