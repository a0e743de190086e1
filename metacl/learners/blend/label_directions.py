"""Fine-tuning for texts that can have several labels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.episodes import Batch
from metacl.labels import LabelSpace
from metacl.learners.learner import Learner, Outcome
from metacl.numerics import ridge_influence
from metacl.prediction import Examples

_SCALE = 6.0
_EVEN_COSINE = 0.35  # the cosine at which a label is as likely as not


class LabelDirections(Learner):
    """Trains the encoder by binary cross-entropy, against one fixed direction for each label.

    A label's direction is that of a ridge regression on the rows' embeddings before training.
    """

    tasks = (Batch,)
    centre: Tensor
    directions: Tensor
    targets: Tensor
    weights: Tensor

    def __init__(self, encoder: Any, rows: Examples, space: LabelSpace) -> None:
        super().__init__(encoder)
        arrays = rows.embeddings, space.indicators(rows.labels), rows.row_weights
        embeddings, targets, weights = map(torch.from_numpy, arrays)
        centre = embeddings.mean(0)
        points = F.normalize(embeddings - centre)
        directions = F.normalize(ridge_influence(points, penalty=1).T @ targets, dim=0)
        fixed = {"centre": centre, "directions": directions, "targets": targets, "weights": weights}
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, batch: Batch) -> Outcome:
        embeddings = F.normalize(self.encoder(batch.texts), dim=1)
        cosines = F.normalize(embeddings - self.centre) @ self.directions
        logits = _SCALE * (cosines - _EVEN_COSINE)
        rows = torch.from_numpy(batch.rows).to(logits.device)
        losses = F.binary_cross_entropy_with_logits(logits, self.targets[rows], reduction="none")
        return Outcome((losses.sum(1) * self.weights[rows]).mean(), logits, embeddings)
