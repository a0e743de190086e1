"""From token states [N, L, D] and a mask [N, L] to one vector a text [N, D]."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def _weighted(states: Tensor, weights: Tensor, power: float = 1.0) -> Tensor:
    weights = weights.to(states.dtype)
    return (states * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1) ** power


def _rank(mask: Tensor) -> Tensor:
    return torch.ones_like(mask, dtype=torch.long).cumsum(1) * mask


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    """Max-pool as a channels-last image [N, D, 1, L], which needs no copy and is fastest."""
    states = states + torch.where(mask, 0.0, -1e30).to(states.dtype)[..., None]
    return F.max_pool2d(states[:, None].permute(0, 3, 1, 2), (1, states.shape[1])).flatten(1)


def states_at(states: Tensor, flags: Tensor) -> Tensor:
    """Each text's state at the first position where its `flags` [N, L] are highest."""
    positions = flags.long().argmax(1)
    return states.gather(1, positions[:, None, None].expand(-1, 1, states.shape[2]))[:, 0]


POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": states_at,
    # Not `masked_max`, because an exported graph would fix its kernel at one text length.
    "max": lambda states, mask: states.masked_fill(~mask[..., None], -1e30).amax(1),
    "mean": _weighted,
    "mean_sqrt_len_tokens": lambda states, mask: _weighted(states, mask, 0.5),
    "weightedmean": lambda states, mask: _weighted(states, _rank(mask)),
    "lasttoken": lambda states, mask: states_at(states, _rank(mask)),
}
