"""Corrections to cosines, estimated from the last embeddings that a learner saw in training."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Only directions whose variance within a class is many times the mean one are damped much.
_SHRINKAGE = 20.0
# A text's hubness is its mean cosine to this share of the memory, nearest first.
_NEIGHBOURS = 0.05


class TrainingMemory(nn.Module):
    """A queue of training embeddings, which costs no extra pass of the encoder.

    It gives two corrections. Within-class covariance normalisation (Hatch et al., 2006) damps the
    directions in which texts of one class differ. Hubness, as in CSLS (Conneau et al., 2018), says
    how near a text is to texts in general, so that a cosine can be judged against that.
    """

    embeddings: Tensor
    deviations: Tensor

    def __init__(self, capacity: int, size: int) -> None:
        super().__init__()
        # A row of zeros is a place that is not filled yet.
        self.register_buffer("embeddings", torch.zeros(capacity, size))
        self.register_buffer("deviations", torch.zeros(capacity, size))
        self._fitted: tuple[Tensor, Tensor, Tensor] | None = None

    @torch.no_grad()
    def remember(self, embeddings: Tensor, labels: Tensor) -> None:
        """Add an episode's embeddings [N, D] with their classes [N], and drop the oldest."""
        class_means = F.normalize((labels[:, None] == labels).to(embeddings), 1) @ embeddings
        for queue, new in (
            (self.embeddings, embeddings),
            (self.deviations, embeddings - class_means),
        ):
            queue.copy_(torch.cat([new, queue])[: len(queue)])

    def forward(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """[N, D] -> the whitened embeddings [N, D] at length 1, and their hubness [N]."""
        if not self.deviations.any():
            return embeddings, embeddings.new_zeros(len(embeddings))
        whitening, remembered = self._fit()
        whitened = F.normalize(embeddings @ whitening, dim=1)
        count = max(1, round(_NEIGHBOURS * len(remembered)))
        return whitened, (whitened @ remembered.T).topk(count).values.mean(1)

    def _fit(self) -> tuple[Tensor, Tensor]:
        """The whitening [D, D] and the whitened memory [M, D], kept until the memory changes."""
        now = self.deviations
        then = self._fitted[0] if self._fitted else None
        if (
            then is None
            or (then.device, then.dtype) != (now.device, now.dtype)
            or not then.equal(now)
        ):
            variances, axes = torch.linalg.eigh((now.T @ now).cpu())
            scales = (variances / variances.mean() + _SHRINKAGE).rsqrt()
            whitening = (axes * scales).to(now.device)
            filled = self.embeddings[self.embeddings.any(1)]
            self._fitted = now.clone(), whitening, F.normalize(filled @ whitening, dim=1)
        assert self._fitted
        return self._fitted[1:]
