"""One inner step of learn2learn or of higher, at rates that are chosen from its gradients.

Neither library is imported: each is known by the object that the user hands over.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

# A gradient for each of the model's parameters -> a rate for each. Unused ones have None.
ChooseRates = Callable[[Sequence[Tensor | None]], list[Tensor]]


def learn2learn_step(clone: Any, loss: Tensor, choose: ChooseRates, initial: float) -> None:
    """`clone.adapt(loss)` for a clone of learn2learn's `MAML`, `MetaSGD` or `GBML`.

    These multiply a gradient by their own rate, so they are given gradients that make up the
    difference. MetaSGD has no single rate: its own are multiplied by the rate over `initial`.
    """
    weights = list(clone.module.parameters())
    trainable = [weight for weight in weights if weight.requires_grad]
    found = torch.autograd.grad(
        loss, trainable, create_graph=not clone.first_order, materialize_grads=True
    )
    gradients = dict(zip(trainable, found, strict=True))
    rates = dict(zip(weights, choose([gradients.get(weight) for weight in weights]), strict=True))
    own_rate = vars(clone).get("lr", initial)
    adapt_along(clone, {w: gradients[w] * (rates[w] / own_rate) for w in trainable})


def adapt_along(clone: Any, directions: dict[Tensor, Tensor]) -> None:
    """Make a learn2learn clone adapt as if each of its weights had this direction as gradient."""
    # First order would cut the directions off from the rates, which then could not learn. The
    # caller has already cut them off from the weights, if that is wanted.
    clone.adapt(_WithGradients.apply([*directions.values()], *directions), first_order=False)


class _WithGradients(torch.autograd.Function):
    """A scalar whose gradients by the weights are the given tensors, with their own history."""

    @staticmethod
    def forward(ctx: Any, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return weights[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.gradients


def higher_step(optimizer: Any, loss: Tensor, choose: ChooseRates) -> Any:
    """`optimizer.step(loss)` for any of higher's differentiable optimisers."""
    _group_each_weight_alone(optimizer)

    def set_rates(gradients: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        if optimizer._grad_callback is not None:
            gradients = optimizer._grad_callback(gradients)
        rates = choose(gradients)
        places = optimizer._group_to_param_list
        for group, (place,) in zip(optimizer.param_groups, places, strict=True):
            group["lr"] = rates[place]
        return gradients

    return optimizer.step(loss, grad_callback=set_rates)


def _group_each_weight_alone(optimizer: Any) -> None:
    """higher has one rate for each group, and the user's groups need not be the layers.

    This uses higher's private attributes, which have not changed since its last release in 2020.
    """
    groups, places, states = [], [], []
    before = optimizer.param_groups, optimizer._group_to_param_list, optimizer.state
    for group, group_places, state in zip(*before, strict=True):
        for number, place in enumerate(group_places):
            groups.append(group | {"params": [None]})
            places.append([place])
            states.append(defaultdict(dict, {0: state[number]}))
    optimizer.param_groups, optimizer._group_to_param_list, optimizer.state = groups, places, states
