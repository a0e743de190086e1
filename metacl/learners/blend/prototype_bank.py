"""Fine-tuning against the prototypes of all classes at once, at the cost of one small batch."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.data import Corpus
from metacl.episodes import Batch
from metacl.labels import LabelSpace
from metacl.learners.learner import Learner, Outcome
from metacl.numerics import class_sums
from metacl.prediction import Examples


def cosines_leaving_out(queries: Tensor, sums: Tensor, labels: Tensor, own: Tensor) -> Tensor:
    """[N, C] cosines of unit queries to the class sums [C, D].

    Each query's row of `own` [N, D] is first subtracted from the sum of its own class.
    """
    to_own_class = (queries * F.normalize(sums[labels] - own, dim=1)).sum(1, keepdim=True)
    return (queries @ F.normalize(sums, dim=1).T).scatter(1, labels[:, None], to_own_class)


class PrototypeBank(Learner):
    """Scores each text against prototypes made from a slowly updated bank of all the embeddings.

    A text is left out of its own prototype, unless it is its class's only one. In that case the
    only training signal is the difference that augmentation makes to the text.

    Args:
        embeddings: [rows, D] of the corpus, at length 1, to start the bank with.
        class_ids: [rows]
        scale: multiplies the cosines.
        weights: [rows] multiply the rows' losses.
    """

    tasks = (Batch,)
    bank: Tensor
    sums: Tensor
    has_other_examples: Tensor
    weights: Tensor

    def __init__(
        self,
        encoder: Any,
        embeddings: Tensor,
        class_ids: Tensor,
        scale: float = 10.0,
        weights: Tensor | None = None,
    ) -> None:
        super().__init__(encoder)
        self.scale = scale
        sizes = class_ids.bincount()
        # These buffers are not saved in the state. The bank recovers as it is updated, and copying
        # it for each window's snapshot would be costly.
        self.register_buffer("bank", embeddings.clone(), persistent=False)
        self.register_buffer(
            "sums", class_sums(embeddings, class_ids, len(sizes)), persistent=False
        )
        self.register_buffer("has_other_examples", sizes[:, None] > 1, persistent=False)
        weights = torch.ones(len(embeddings)) if weights is None else weights
        self.register_buffer("weights", weights, persistent=False)

    @classmethod
    def of(cls, encoder: Any, rows: Examples, space: LabelSpace) -> Self:
        """For embedded rows. Their classes are numbered as a `Corpus` of them numbers them."""
        class_ids = torch.from_numpy(Corpus(rows.texts, rows.labels).class_ids)
        weights = torch.from_numpy(rows.row_weights)
        return cls(encoder, torch.from_numpy(rows.embeddings), class_ids, weights=weights)

    def forward(self, batch: Batch) -> Outcome:
        embeddings = F.normalize(self.encoder(batch.texts), dim=1)
        rows = torch.from_numpy(batch.rows).to(self.bank.device, non_blocking=True)
        own = self.bank[rows] * self.has_other_examples[batch.labels]
        logits = self.scale * cosines_leaving_out(embeddings, self.sums, batch.labels, own)
        if self.training:
            self._update(rows, batch.labels, embeddings.detach().nan_to_num(0, 0, 0))
        losses = F.cross_entropy(logits, batch.labels, reduction="none")
        return Outcome((losses * self.weights[rows]).mean(), logits, embeddings)

    def _update(self, rows: Tensor, labels: Tensor, embeddings: Tensor) -> None:
        # A row that is in the batch twice moves by the mean of its two steps.
        repeats = (rows[:, None] == rows).sum(1, keepdim=True)
        steps = (F.normalize(self.bank[rows] + embeddings, dim=1) - self.bank[rows]) / repeats
        self.bank.index_add_(0, rows, steps)
        self.sums.index_add_(0, labels, steps)
