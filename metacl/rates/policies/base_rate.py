"""A base learning rate that is estimated during training, and is lowered only on divergence.

It is the larger of two estimates. `Sensitivity` finds the right order of magnitude within a few
steps, however noisy the gradients are. `Distance` raises it further for as long as later gradients
agree with the direction in which the weights have moved. Neither reads the loss. In a long run,
`highest_rate` limits them both. A step's `size` is its rates as a multiple of the initial ones.
"""

import math
from typing import Any

import torch
from torch import Tensor

from metacl.rates.groups import Groups
from metacl.rates.policies.hypergradients import slopes, used_gradients
from metacl.rates.window import Window

# The relative change in the model's outputs that one step should make at the start. It was chosen
# on the development problems of benchmarks/rates, where half of it was too little for MLMAN.
_CHANGE_PER_STEP = 0.045
_SENSITIVITY_STEPS = 30
# Steps so small that they are lost to rounding would otherwise give an unbounded estimate.
_MOST_GROWTH_IN_A_WINDOW = 100.0
# A run's base rates may add up to this many times the size of a weight. It was chosen on FewRel's
# validation relations, and leaves runs of a few hundred steps almost alone.
_MOST_TRAVEL = 50.0
# Half of Adam's usual rate, since the layers' factors come on top.
_ALWAYS_ALLOWED = 5e-4
_SAMPLED_WEIGHTS = 4096


@torch.no_grad()
def highest_rate(weights: list[Any], total_steps: int) -> float:
    """The limit on Adam's base rate, from the matrix whose entries are smallest.

    Both estimates aim at fast progress on the training tasks. Kept up for thousands of steps, such
    a rate overwrites what the weights began with, and the learner does worse on new classes.
    """
    matrices = (weight.flatten() for weight in weights if weight.ndim > 1 and weight.numel())
    samples = [matrix[:: 1 + len(matrix) // _SAMPLED_WEIGHTS].float() for matrix in matrices]
    if not samples:
        return math.inf
    smallest = float(torch.stack([sample.square().mean() for sample in samples]).min().sqrt())
    return max(_ALWAYS_ALLOWED, _MOST_TRAVEL * smallest / total_steps)


class Sensitivity:
    """Estimates the step size at which one step changes the model's outputs by a set fraction.

    The gradient dotted with a movement of the weights is that movement's effect on the outputs, as
    one batch sees it. The gradient dotted with a tensor itself is the effect of doubling that
    tensor. Their ratio depends neither on the scale of the loss nor on that of the weights.
    """

    def __init__(self) -> None:
        self.change_per_step, self.steps_left = _CHANGE_PER_STEP, _SENSITIVITY_STEPS
        self.effect = self.reference = 0.0

    @staticmethod
    def measure(weights: list[Any]) -> Tensor:
        """The sum over the tensors of the squared effect of doubling each."""
        used = used_gradients(weights)
        effects = [g.float() @ used_part(weight).float() for weight, g, used_part in used]
        return torch.stack([weights[0].new_zeros(()), *effects]).square().sum()

    def estimate(self, sizes: Tensor, window_slopes: Tensor, doublings: Tensor) -> float:
        """Add one window's measurements, each [T], and return the estimated size."""
        travelled = sizes.cumsum(0) - sizes
        self.effect += float(window_slopes.square().sum())
        self.reference += float(travelled.square() @ doublings)
        if not self.effect:
            return 0.0
        self.steps_left -= len(sizes)
        return self.change_per_step * math.sqrt(self.reference / self.effect)


class Distance:
    """Estimates the size at which one step covers a lower bound on the distance to the optimum.

    This is the idea of D-Adaptation and Prodigy. With g the gradients and w0 the first weights,

        progress = sum of size * <g, w0 - w>
        effort   = sum of size^2 * |g|^2

    For SGD the squared distance from w0 is exactly 2 * progress + effort, and on a convex loss the
    optimum lies at least progress / distance from w0. So, unlike Prodigy, this keeps no running
    sum of the gradients.
    """

    def __init__(self) -> None:
        self.progress = self.effort = self.squared_sizes = 0.0

    @staticmethod
    def measure(weights: list[Any], is_adaptive: bool) -> Tensor:
        """|g|^2, or for an adaptive rule sum(|g|), since Adam divides g by about its own size."""
        gradients = (gradient.float() for _, gradient, _ in used_gradients(weights))
        lengths = [g.abs().sum() if is_adaptive else g @ g for g in gradients]
        return torch.stack([weights[0].new_zeros(()), *lengths]).sum()

    def estimate(self, sizes: Tensor, origin_slopes: Tensor, efforts: Tensor) -> float:
        """Add one window's measurements, each [T], and return the estimated size.

        `efforts` are rate * |g|^2.
        """
        self.progress -= float(sizes @ origin_slopes)
        self.effort += float(sizes @ efforts)
        self.squared_sizes += float(sizes @ sizes)
        if self.progress <= 0 or self.effort <= 0:
            return 0.0
        needed = self.progress / math.sqrt(2 * self.progress + self.effort)
        return needed / math.sqrt(self.effort / self.squared_sizes)


class BaseRate:
    """One number that multiplies the initial rates of all groups.

    Args:
        initial: [groups] the rates at a `size` of 1.
        is_adaptive: whether the update rule divides by the gradients' size, as Adam does.

    Attributes:
        size: the multiplier. Only `cut` lowers it.
        total_steps: the run's length, if it is known.
    """

    def __init__(self, groups: Groups, initial: Tensor, is_adaptive: bool) -> None:
        self.groups, self.initial, self.is_adaptive = groups, initial.cpu(), is_adaptive
        self.size = 1.0
        self.total_steps: int | None = None
        self._weights = [weight for weights in groups.values() for weight in weights]
        self._sensitivity, self._distance = Sensitivity(), Distance()
        self._origin: dict[Tensor, Tensor] = {}
        self._measured: list[Tensor] = []

    @torch.no_grad()
    def measure(self, rates: Tensor) -> None:
        """Record the gradients of a step at the `rates` [groups], without a device sync."""
        if not self._origin:
            self._origin = {weight: weight.detach().clone() for weight in self._weights}
        lengths = [Distance.measure(group, self.is_adaptive) for group in self.groups.values()]
        figures = [slopes(self.groups, self._origin).sum(), (rates * torch.stack(lengths)).sum()]
        if self._sensitivity.steps_left > 0:
            figures.append(Sensitivity.measure(self._weights))
        self._measured.append(torch.stack(figures))

    def update(self, window: Window, factor: float) -> None:
        """Update both estimates from the window just measured, and raise `size` if they allow.

        Args:
            factor: what the policy multiplies this rate by, on average over the groups.
        """
        origin_slopes, efforts, *doublings = torch.stack(self._measured, 1).cpu().double()
        self._measured = []
        sizes = (torch.stack(window.rates).cpu().double() / self.initial).mean(1)
        wanted = self._distance.estimate(sizes, origin_slopes, efforts)
        if doublings:
            window_slopes = torch.stack(window.slopes).cpu().double().sum(1)
            wanted = max(wanted, self._sensitivity.estimate(sizes, window_slopes, *doublings))
        wanted = min(wanted / factor, _MOST_GROWTH_IN_A_WINDOW * self.size)
        if wanted > self.size and self.is_adaptive and self.total_steps:
            limit = highest_rate(self._weights, self.total_steps)
            wanted = min(wanted, limit / float(self.initial.max()))
        self.size = max(self.size, wanted)

    def cut(self, divisor: float) -> None:
        """Lower the rate, and keep both estimates from raising it again at once."""
        self.size /= divisor
        self._sensitivity.change_per_step /= divisor
        self._distance, self._origin, self._measured = Distance(), {}, []

    def state_dict(self) -> dict[str, Any]:
        return {
            "initial": self.initial,
            "size": self.size,
            "sensitivity": dict(vars(self._sensitivity)),
            "distance": dict(vars(self._distance)),
            "origin": list(self._origin.values()),
            "measured": list(self._measured),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.initial, self.size = state["initial"].cpu(), state["size"]
        vars(self._sensitivity).update(state["sensitivity"])
        vars(self._distance).update(state["distance"])
        origins = zip(self._weights, state["origin"], strict=bool(state["origin"]))
        self._origin = {weight: origin.to(weight, copy=True) for weight, origin in origins}
        self._measured = [step.to(self._weights[0].device) for step in state["measured"]]
