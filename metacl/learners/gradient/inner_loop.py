"""What the learners that adapt share: the steps on the support, at fixed or learned rates."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from metacl.episodes import Episode
from metacl.errors import unknown
from metacl.learners.gradient.objectives import HEAD, Gradients, Objective, Weights
from metacl.learners.learner import Learner, Outcome
from metacl.rates import InnerRates
from metacl.rates.functional import differentiable
from metacl.rates.groups import layer_groups

RatesName = Literal["fixed", "learned", "paper"]
Rates = Sequence[float | Tensor]
# The weights, their gradients and a rate for each -> the weights one step on.
Update = Callable[[Weights, Gradients, Rates], Weights]


class AdaptingLearner(Learner):
    """Takes a few gradient steps on the support, then classifies the queries.

    A subclass says what the steps lower, in `objective`, and may change how, in `update_rule`.

    Attributes:
        inner_rates: the `InnerRates`, or None if every step is at `inner_rate`.
    """

    def __init__(
        self, encoder: Any, inner_rate: float, inner_steps: int, first_order: bool
    ) -> None:
        super().__init__(encoder)
        self.inner_rate, self.inner_steps, self.first_order = inner_rate, inner_steps, first_order
        self.inner_rates: InnerRates | None = None
        self._layer_of: dict[str, int] = {}

    def use_rates(self, name: RatesName, adapted: nn.Module | None, has_head: bool = True) -> None:
        """Unless the rates are `fixed`, learn one for each layer of `adapted`, and for the head."""
        if name not in get_args(RatesName):
            raise unknown("inner_rates", name, get_args(RatesName))
        if name == "fixed":
            return
        layers: list[str] = []
        if adapted is not None:
            names = {weight: name for name, weight in adapted.named_parameters()}
            for layer, weights in layer_groups(adapted).items():
                self._layer_of |= {names[weight]: len(layers) for weight in weights}
                layers.append(layer)
        if has_head:
            self._layer_of[HEAD] = len(layers)
            layers.append(HEAD)
        policy: Any = "paper" if name == "paper" else "task"
        self.inner_rates = InnerRates(layers, self.inner_rate, policy=policy)

    def objective(self, episode: Episode, second_order: bool) -> Objective:
        raise NotImplementedError

    def update_rule(self) -> Update:
        """The rule for one task's steps. It may keep a state, as Adam does."""
        return descend

    def forward(self, episode: Episode) -> Outcome:
        objective, weights = self.adapt(episode)
        return objective.outcome(weights)

    def before_adaptation(self, episode: Episode) -> Tensor:
        """[Q, C] the queries' logits before any inner step."""
        objective = self.objective(episode, second_order=False)
        return objective.outcome(objective.start).logits

    def adapt(self, episode: Episode) -> tuple[Objective, Weights]:
        """The episode's objective, and the weights after the inner steps."""
        is_training = torch.is_grad_enabled()
        second_order = is_training and not self.first_order
        with differentiable(twice=second_order):
            objective, update = self.objective(episode, second_order), self.update_rule()
            weights, task = objective.start, None
            rates: Rates = [self.inner_rate] * len(weights)
            if self.inner_rates is not None:
                # One shot has no distance within a class, from which to find a coefficient.
                support = (objective.features, episode.support_labels) if episode.shots > 1 else ()
                task = self.inner_rates.for_task(*support)
                layers = [self._layer_of[name] for name in objective.names]
            for _ in range(self.inner_steps):
                loss, gradients = objective.gradients(weights)
                if task is not None:
                    with torch.set_grad_enabled(is_training):
                        rates = task.step(loss, gradients, layers)
                weights = update(weights, gradients, rates)
        return objective, weights


def descend(weights: Weights, gradients: Gradients, rates: Rates) -> Weights:
    """One step of gradient descent."""
    moved = []
    for weight, gradient, rate in zip(weights, gradients, rates, strict=True):
        if gradient is None:
            moved.append(weight)
        elif isinstance(rate, Tensor):
            moved.append(torch.addcmul(weight, gradient.to_dense(), rate, value=-1))
        else:
            moved.append(weight.add(gradient, alpha=-rate))
    return moved
