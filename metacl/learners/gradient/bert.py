"""The fine-tuning learner, which the MetaCLSLR paper calls BERT."""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt

from metacl.learners.gradient.inner_loop import Rates, RatesName, Update, descend
from metacl.learners.gradient.objectives import Gradients, Weights
from metacl.learners.gradient.proto_maml import ProtoMAML


class FineTuner(ProtoMAML):
    """Fine-tunes a copy of the encoder and a head on the support, then classifies the queries.

    The head starts from the support's prototypes. The queries' gradient at the tuned copy is
    applied to the original, as in first-order MAML.

    Args:
        inner_rate: Adam's rate in the fine-tuning. Learned rates start from it.
        inner_steps: how many steps of fine-tuning.
        scale: multiplies the logits.
        inner_rates: `fixed`, `learned` or `paper`, as for `maml`.
    """

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 2e-5,
        inner_steps: PositiveInt = 2,
        scale: PositiveFloat = 1.0,
        inner_rates: RatesName = "fixed",
    ) -> None:
        super().__init__(
            encoder, inner_rate, inner_steps, first_order=True, scale=scale, inner_rates=inner_rates
        )

    def update_rule(self) -> Update:
        return with_adam(descend)


def with_adam(update: Update) -> Update:
    """The same rule along Adam's directions in place of the gradients, for one task."""
    adam = torch.optim.Adam([{"params": []}], lr=1, maximize=True, fused=True)
    moments: list[dict[str, Any]] = []

    def step(weights: Weights, gradients: Gradients, rates: Rates) -> Weights:
        # One step up from zero at a rate of 1 is Adam's direction. Each step needs tensors of its
        # own, since the outer gradient of a learned rate reads them later.
        directions = [torch.zeros_like(w, memory_format=torch.contiguous_format) for w in weights]
        for direction, gradient in zip(directions, gradients, strict=True):
            direction.grad = None if gradient is None else gradient.contiguous()
        adam.param_groups[0]["params"] = directions
        adam.state.update(zip(directions, moments, strict=False))
        adam.step()
        moments[:] = [adam.state.pop(direction, {}) for direction in directions]
        adam.zero_grad()
        return update(weights, list(directions), rates)

    return step
