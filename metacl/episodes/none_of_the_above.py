"""Queries that are "none of the above": from classes outside their episode (Gao et al., 2019).

A learner still gives one logit for each class. "None" is one more answer, whose logit is a fixed
threshold. So a query is "none" when its best logit is under that threshold.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_BISECTIONS = 24
_MARGIN = 20.0  # sigmoid(20) is 1 in fp32, so the best threshold lies within this of the scores


def none_count(known_queries: int, rate: float) -> int:
    """How many queries to add so that they make about this share of all; at least one."""
    return max(1, round(known_queries * rate / (1 - rate))) if rate else 0


def with_threshold(logits: Tensor, threshold: Tensor | float) -> Tensor:
    """Append the threshold as the logit of "none": [..., C] -> [..., C + 1]."""
    return torch.cat([logits, torch.zeros_like(logits[..., :1]) + threshold], -1)


def loss_at_best_threshold(logits: Tensor, targets: Tensor) -> Tensor:
    """The summed cross-entropy of logits [Q, C], at the threshold that makes it smallest.

    A learned threshold would lag behind an encoder that trains at a low rate. The best one is where
    the expected number of "none" answers is the true number. There the loss's derivative by the
    threshold is 0, so the gradient is exact without backpropagating through the search.
    """
    scores, wanted = logits.detach().logsumexp(1), (targets == logits.shape[1]).sum()
    low, high = scores.min() - _MARGIN, scores.max() + _MARGIN
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_high = (middle - scores).sigmoid().sum() > wanted
        low, high = torch.where(is_high, low, middle), torch.where(is_high, middle, high)
    return F.cross_entropy(with_threshold(logits, (low + high) / 2), targets, reduction="sum")


def query_weights(is_none: Tensor, rate: float) -> Tensor:
    """[..., Q] weights that sum to 1, of which the "none" queries together get `rate`."""
    is_none = is_none.double()
    known = 1 - is_none
    return rate * F.normalize(is_none, 1, -1) + (1 - rate) * F.normalize(known, 1, -1)


def most_accurate_threshold(logits: Tensor, targets: Tensor, rate: float) -> float:
    """The best threshold for logits [Q, C] and targets [Q], with a share `rate` of "none"."""
    best, answers = logits.double().max(1)
    is_none = targets == logits.shape[1]
    # Passing a query's best logit makes a "none" query right, and a right one wrong.
    changes = query_weights(is_none, rate) * (is_none.double() - (answers == targets).double())
    scores, group = best.unique(return_inverse=True)
    gains = F.pad(torch.zeros_like(scores).index_add_(0, group, changes).cumsum(0), (1, 0))
    thresholds = torch.cat([scores[:1] - 1, (scores[:-1] + scores[1:]) / 2, scores[-1:] + 1])
    return float(thresholds[gains.argmax()])
