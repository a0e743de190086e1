"""Logistic regression on frozen embeddings, the baseline of Tian et al. (2020)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from metacl.learners.learner import FittedLearner

_MOST_ITERATIONS = 200


class LogisticRegression(FittedLearner):
    """Fits a multinomial logistic regression to each support, on embeddings of length 1.

    It freezes the encoder. Training sets only a factor on the logits, which changes no answer.

    Args:
        penalty: the weight of half the squared weights against the summed cross-entropy. It is
            1 / C in scikit-learn.
    """

    def __init__(self, encoder: Any, penalty: PositiveFloat = 1.0) -> None:
        super().__init__(encoder.requires_grad_(False))
        self.penalty = penalty
        self.log_scale = nn.Parameter(torch.zeros(()))

    def embed(self, texts: Sequence[str]) -> Tensor:
        return F.normalize(self.encoder(texts), dim=-1)

    def fit_and_score(self, examples: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
        # The intercept is free, so centring changes no answer. It speeds the fit up.
        centre = examples.mean(-2, keepdim=True)
        points = (examples - centre).detach().cpu().double()
        weights, bias = _fit(points, labels.to(points), self.penalty)
        return self.log_scale.exp() * ((queries - centre) @ weights.to(queries) + bias.to(queries))


def _fit(examples: Tensor, labels: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Examples [..., N, D], one-hot labels [N, C] -> weights [..., D, C] and bias [..., 1, C]."""
    *stacked, _, width = examples.shape
    weights = examples.new_zeros(*stacked, width, labels.shape[1], requires_grad=True)
    bias = examples.new_zeros(*stacked, 1, labels.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights, bias],
        max_iter=_MOST_ITERATIONS,
        tolerance_grad=1e-6,
        tolerance_change=1e-12,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        cross_entropy = -(labels * (examples @ weights + bias).log_softmax(-1)).sum()
        loss = cross_entropy + penalty / 2 * weights.square().sum()
        loss.backward()
        return loss.detach()

    optimizer.step(objective)
    return weights.detach(), bias.detach()
