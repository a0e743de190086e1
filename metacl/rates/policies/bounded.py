"""A policy whose rates cannot collapse: it learns only a bounded factor on a base rate."""

from typing import Any

import torch
from torch import Tensor

from metacl.rates.policies.base_rate import BaseRate
from metacl.rates.policies.hypergradients import first_order
from metacl.rates.policies.meta_learner import MetaLearner
from metacl.rates.policies.policy import CUT, LearnedPolicy
from metacl.rates.window import Replay, Window

# The largest factor over the smallest. A factor starts at 1, a quarter of the way up that range.
_RANGE = 4.0
_FIRST_OUTPUT = 0.25
# Past this logit the sigmoid saturates, and a factor would be slow to recover.
_LARGEST_LOGIT = 3.0


class BoundedPolicy(LearnedPolicy):
    """Each layer's rate is the base rate times a learned factor, between 0.71 and 2.83.

    The range reaches further up than down, to offset short-horizon bias. A window's few steps show
    all the noise that a rate adds but little of the progress, so a hypergradient that asks for a
    higher rate is reliable, and one that asks for a lower rate mostly is not.
    """

    name = "bounded"

    def __init__(self, base: BaseRate, hidden: int, meta_rate: float, warmup: int = 0) -> None:
        first_outputs = torch.full_like(base.initial, _FIRST_OUTPUT)
        super().__init__(MetaLearner(first_outputs, hidden, meta_rate), warmup)
        self.base = base

    def plan(self, steps: int) -> Tensor:
        return self.base.size * self.base.initial * _factors(self.meta_learner.outputs(steps))

    def observe(self, rates: Tensor, replay: Replay | None) -> None:
        if self._warmup_left <= 0:
            self.base.measure(rates)

    def learn(self, window: Window) -> None:
        if self._warmup_left > 0:
            self._warmup_left -= len(window)
            return
        self.base.update(window, float(_factors(self.meta_learner.outputs(1)).mean()))
        if len(window) > 1:
            self.hypergradient = first_order(torch.stack(window.slopes).float().cpu())
            self.meta_learner.learn(self.hypergradient, _factors)
            with torch.no_grad():
                self.meta_learner.network.bias.clamp_(-_LARGEST_LOGIT, _LARGEST_LOGIT)

    def cut(self) -> None:
        self.base.cut(CUT)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"base": self.base.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.base.load_state_dict(state["base"])


def _factors(outputs: Tensor) -> Tensor:
    """The rate factors [T, groups] for the LSTM's outputs, which lie between 0 and 1."""
    return _RANGE ** (outputs - _FIRST_OUTPUT)
