"""Miners, which choose a negative for each anchor and positive, and the triplet loss.

For P pairs of an anchor and a positive, and M candidates, a miner takes the distances
`to_positive` [P, 1] and `to_candidate` [P, M], where a candidate of the anchor's own class is at
infinity. It marks the candidates that it accepts, [P, M].
"""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

Miner = Callable[[Tensor, Tensor, float], Tensor]
MinerName = Literal["random", "hard", "semi-hard", "hardest"]


def any_negative(to_positive: Tensor, to_candidate: Tensor, margin: float) -> Tensor:
    return to_candidate < torch.inf


def hard(to_positive: Tensor, to_candidate: Tensor, margin: float) -> Tensor:
    """The negatives that violate the margin: hard mining as Wei et al. (2021) define it."""
    return to_candidate < to_positive + margin


def semi_hard(to_positive: Tensor, to_candidate: Tensor, margin: float) -> Tensor:
    """Those that violate the margin but lie beyond the positive (Schroff et al., 2015)."""
    return hard(to_positive, to_candidate, margin) & (to_candidate > to_positive)


def hardest(to_positive: Tensor, to_candidate: Tensor, margin: float) -> Tensor:
    """Only the nearest negative, which is known to make embeddings collapse."""
    return (to_candidate == to_candidate.amin(1, keepdim=True)) & (to_candidate < torch.inf)


MINERS: dict[str, Miner] = {
    "random": any_negative,
    "hard": hard,
    "semi-hard": semi_hard,
    "hardest": hardest,
}


def choose(accepted: Tensor) -> tuple[Tensor, Tensor]:
    """[P, M] -> one accepted candidate for each pair, at random [P], and whether it has one [P]."""
    counts = accepted.cumsum(1)
    ranks = torch.rand(len(counts), 1, device=counts.device) * counts[:, -1:]
    chosen = torch.searchsorted(counts, ranks.long(), right=True).clamp(max=counts.shape[1] - 1)
    return chosen[:, 0], counts[:, -1] > 0


def triplet_loss(
    to_positive: Tensor, to_negative: Tensor, margin: float, mined: Tensor | None = None
) -> Tensor:
    """The mean of max(0, d(a, p) - d(a, n) + margin) over the `mined` of P triplets; 0 for none."""
    losses = (to_positive - to_negative + margin).relu()
    return losses.mean() if mined is None else (losses * mined).sum() / mined.sum().clamp(min=1)
