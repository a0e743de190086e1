"""The fine-tuning learner, which the MetaCLSLR paper calls BERT."""

from collections.abc import Callable
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt

from metacl.learners.gradient.maml import MAML, Weights


class FineTuner(MAML):
    """Fine-tunes a copy of the encoder and a head on the support, then classifies the queries.

    The queries' gradient at the tuned copy is applied to the original, as in first-order MAML.

    Args:
        inner_rate: Adam's rate in the fine-tuning.
        inner_steps: how many steps of fine-tuning.
        scale: multiplies the logits.
    """

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 2e-5,
        inner_steps: PositiveInt = 2,
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder, inner_rate, inner_steps, first_order=True, scale=scale)

    def adapt(self, weights: Weights, gradients: Callable[[Weights], Weights]) -> Weights:
        changes = [torch.zeros_like(weight) for weight in weights]
        optimizer = torch.optim.Adam(changes, self.inner_rate, fused=True)
        tuned = weights
        for _ in range(self.inner_steps):
            for change, gradient in zip(changes, gradients(tuned), strict=True):
                change.grad = gradient.contiguous()
            optimizer.step()
            tuned = [weight + change for weight, change in zip(weights, changes, strict=True)]
        return tuned
