"""Fine-tuning for texts that can have several labels."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.episodes import Batch
from metacl.labels import LabelSpace
from metacl.learners.learner import Learner, Outcome
from metacl.numerics import ridge_influence
from metacl.prediction import Examples


class LabelDirections(Learner):
    """Trains the encoder by binary cross-entropy, against one fixed direction for each label.

    A label's direction is that of a ridge regression on the embeddings before training.

    Args:
        embeddings: [rows, D] of the corpus, at length 1.
        targets: [rows, C] 1 for each label that a row has, and otherwise 0.
        scale: multiplies the cosines.
        margin: the cosine at which a label is as likely as not.
        weights: [rows] multiply the rows' losses.
    """

    tasks = (Batch,)
    centre: Tensor
    directions: Tensor
    targets: Tensor
    weights: Tensor

    def __init__(
        self,
        encoder: Any,
        embeddings: Tensor,
        targets: Tensor,
        scale: float = 6.0,
        margin: float = 0.35,
        weights: Tensor | None = None,
    ) -> None:
        super().__init__(encoder)
        self.scale, self.margin = scale, margin
        centre = embeddings.mean(0)
        points = F.normalize(embeddings - centre)
        directions = F.normalize(ridge_influence(points, penalty=1).T @ targets, dim=0)
        weights = torch.ones(len(targets)) if weights is None else weights
        fixed = {"centre": centre, "directions": directions, "targets": targets, "weights": weights}
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    @classmethod
    def of(cls, encoder: Any, rows: Examples, space: LabelSpace) -> Self:
        """For embedded rows."""
        arrays = rows.embeddings, space.indicators(rows.labels), rows.row_weights
        embeddings, targets, weights = map(torch.from_numpy, arrays)
        return cls(encoder, embeddings, targets, weights=weights)

    def forward(self, batch: Batch) -> Outcome:
        embeddings = F.normalize(self.encoder(batch.texts), dim=1)
        cosines = F.normalize(embeddings - self.centre) @ self.directions
        logits = self.scale * (cosines - self.margin)
        rows = torch.from_numpy(batch.rows).to(logits.device)
        losses = F.binary_cross_entropy_with_logits(logits, self.targets[rows], reduction="none")
        return Outcome((losses.sum(1) * self.weights[rows]).mean(), logits, embeddings)
