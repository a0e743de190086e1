"""Distances between every two of [..., N, D] and [..., M, D], as [..., N, M]."""

from collections.abc import Callable
from typing import Literal

import torch.nn.functional as F
from torch import Tensor

Distance = Callable[[Tensor, Tensor], Tensor]
DistanceName = Literal["cosine", "euclidean", "squared"]


def cosine(these: Tensor, those: Tensor) -> Tensor:
    return 1 - F.normalize(these, dim=-1) @ F.normalize(those, dim=-1).mT


def squared(these: Tensor, those: Tensor) -> Tensor:
    norms = these.square().sum(-1)[..., None] + those.square().sum(-1)[..., None, :]
    return norms - 2 * these @ those.mT


def euclidean(these: Tensor, those: Tensor) -> Tensor:
    # The floor keeps the gradient finite where two points coincide.
    return squared(these, those).clamp(min=1e-12).sqrt()


DISTANCES: dict[str, Distance] = {"cosine": cosine, "euclidean": euclidean, "squared": squared}
