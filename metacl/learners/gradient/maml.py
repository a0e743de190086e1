"""MAML (Finn et al., 2017), with a head that is built anew for each episode."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from metacl.encoders import Encoder
from metacl.episodes import Episode
from metacl.learners.base import Learner, Outcome
from metacl.learners.gradient.checkpointing import refusing_checkpoints
from metacl.rates.functional import call_with, differentiable

# The encoder's adapted weights, and then the head's weight [C, D] and bias [C].
Weights = list[Tensor]


def prototype_head(support: Tensor, ways: int) -> Weights:
    """[C * K, D] -> the weight 2c and bias -|c|^2, which classify as the prototypes c do."""
    prototypes = support.unflatten(0, (ways, -1)).mean(1)
    return [part.requires_grad_() for part in (2 * prototypes, -prototypes.square().sum(1))]


class MAML(Learner):
    """Adapts the encoder and a linear head to the support, then classifies the queries.

    The class count changes from stage to stage, so the head starts from the support's prototypes.

    Args:
        inner_rate: the rate of the inner steps, on the support's mean cross-entropy.
        inner_steps: how many inner steps.
        first_order: treat the inner gradients as constants.
        head_only: adapt only the head.
        scale: multiplies the logits.
    """

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 0.01,
        inner_steps: PositiveInt = 1,
        first_order: bool = False,
        head_only: bool = False,
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder)
        self.inner_rate, self.inner_steps, self.scale = inner_rate, inner_steps, scale
        self.first_order, self.head_only = first_order, head_only

    def forward(self, episode: Episode) -> Outcome:
        named: dict[str, Tensor]
        learning = torch.is_grad_enabled()
        second_order = learning and not self.first_order
        grad = partial(torch.autograd.grad, create_graph=second_order, materialize_grads=True)

        def embed(weights: Weights, inputs: Any) -> Tensor:
            return call_with(self.encoder, dict(zip(named, weights, strict=False)), inputs)

        def gradients(weights: Weights) -> Weights:
            fresh = bool(named) and weights is not start
            embeddings = embed(weights, support) if fresh else unadapted
            # Differentiate in two stages, so that the inner gradient does not reach the encoder
            # through the head's initial value. The outer gradient still does.
            inputs = [part.view_as(part) for part in (embeddings, *weights[-2:])]
            inputs[0].requires_grad_()
            loss = F.cross_entropy(self.scale * F.linear(*inputs), episode.support_labels)
            by_embedding, *by_head = grad(loss, inputs)
            if not named:
                return by_head
            keep = second_order or (learning and not fresh)
            with refusing_checkpoints(self.encoder, unadapted):
                return [*grad(embeddings, weights[:-2], by_embedding, retain_graph=keep), *by_head]

        with differentiable(twice=second_order):
            groups = episode.support, episode.queries
            # `Encoder.adaptable` works on any module, so it is the fallback for a user's own
            # encoder.
            adaptable: Any = getattr(type(self.encoder), "adaptable", Encoder.adaptable)
            named, (support, queries) = (
                ({}, groups) if self.head_only else adaptable(self.encoder, *groups)
            )
            unadapted = embed([*named.values()], support)
            start = [*named.values(), *prototype_head(unadapted, episode.ways)]
            weights = self.adapt(start, gradients)
        embeddings = embed(weights, queries)
        logits = self.scale * F.linear(embeddings, *weights[-2:])
        return Outcome.of(episode, logits, torch.cat([unadapted, embeddings]))

    def adapt(self, weights: Weights, gradients: Callable[[Weights], Weights]) -> Weights:
        """The inner loop."""
        for _ in range(self.inner_steps):
            steps = zip(weights, gradients(weights), strict=True)
            weights = [weight.add(gradient, alpha=-self.inner_rate) for weight, gradient in steps]
        return weights
