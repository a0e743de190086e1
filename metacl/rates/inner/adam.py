"""How metacl's optimisers train the `InnerRates` inside a model."""

from typing import Any

import torch
from torch import Tensor, nn

from metacl.rates.groups import ParamGroups
from metacl.rates.inner.inner_rates import InnerRates
from metacl.rates.optimizers import load_moments, moments

_RATE = 3e-3


class InnerRatesAdam:
    """An Adam of their own for a model's inner rates. With none, it does nothing.

    They are no layer of the model: SGD's rate would make them diverge, and a transformer's would
    leave them where they start.
    """

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self.weights = weights
        self._adam = torch.optim.Adam([{"params": weights}], _RATE)

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def clip(self, weights: list[Any]) -> None:
        """Clip the inner rates' gradient to norm 1, and apart from it that of the other weights.

        Learned rates settle just under those at which the inner loop diverges, so now and then a
        task does diverge. Unclipped, its gradient would stall an Adam for hundreds of updates.
        """
        if self.weights:
            own = set(self.weights)
            _clip(self.weights)
            _clip([weight for weight in weights if weight not in own])

    def step(self, factor: Tensor | float) -> None:
        """`factor` multiplies the rate, as the schedule does for the model's layers."""
        if self.weights:
            self._adam.param_groups[0]["lr"] = _RATE * float(factor)
            self._adam.step()

    def forget_moments(self) -> None:
        self._adam.state.clear()

    def state_dict(self) -> list[Any]:
        return moments(self._adam)

    def load_state_dict(self, state: list[Any]) -> None:
        load_moments(self._adam, state)


def split_off_inner_rates(
    groups: ParamGroups, model: nn.Module | None
) -> tuple[ParamGroups, InnerRatesAdam]:
    """The groups without the model's inner rates, and an Adam for those."""
    modules = [] if model is None else model.modules()
    found = [module for module in modules if isinstance(module, InnerRates)]
    weights = [w for rates in found for w in rates.parameters() if w.requires_grad]
    own = set(weights)
    rest = [group | {"params": [w for w in group["params"] if w not in own]} for group in groups]
    rest = [group for group in rest if group["params"]]
    if not rest:  # as with a frozen encoder; PyTorch's optimisers need a parameter
        rest = [{"name": "nothing", "params": [nn.Parameter(weights[0].new_zeros(0))]}]
    return rest, InnerRatesAdam(weights)


def _clip(weights: list[Any]) -> None:
    """`clip_grad_norm_`, which cannot itself measure a sparse gradient."""
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    values = [each.coalesce().values() if each.is_sparse else each for each in gradients]
    factor = 1 / nn.utils.get_total_norm(values).clamp(min=1)
    for gradient in gradients:
        gradient.mul_(factor)
