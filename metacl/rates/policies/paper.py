"""The paper's policy: Algorithm 1 and equations 10 to 13 of MetaCLSLR."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from metacl.errors import InputError
from metacl.rates.policies.hypergradients import Unroller, first_order
from metacl.rates.policies.meta_learner import MetaLearner
from metacl.rates.policies.policy import CUT, LearnedPolicy
from metacl.rates.window import Replay, Window


class PaperPolicy(LearnedPolicy):
    """The LSTM's outputs are the rates, and it is trained to lower each window's summed loss.

    Args:
        restart: after the warm-up, begin every window from the same weights.
        unroller: creates an `Unroller` at the present weights, for exact hypergradients.
    """

    name = "paper"

    def __init__(
        self,
        meta_learner: MetaLearner,
        warmup: int = 0,
        restart: bool = False,
        unroller: Callable[[], Unroller] | None = None,
    ) -> None:
        super().__init__(meta_learner, warmup)
        self._restart, self._make_unroller = restart, unroller
        self._has_anchor = False
        self._unroller: Unroller | None = None

    def restarts(self) -> bool:
        return self._has_anchor

    def forgets_moments(self) -> bool:
        return self._restart and self._warmup_left <= 0

    def plan(self, steps: int) -> Tensor:
        if self.forgets_moments():
            self._has_anchor = True
            self.meta_learner.memory = self.meta_learner.network.start
        if self._make_unroller and self._warmup_left <= 0:
            self._unroller = self._make_unroller()
        return self.meta_learner.outputs(steps)

    def observe(self, rates: Tensor, replay: Replay | None) -> None:
        if self._unroller and replay is None:
            raise InputError("exact hypergradients need step(loss, coefficient, replay)")

    def learn(self, window: Window) -> None:
        if self._warmup_left > 0:
            self._warmup_left -= len(window)
            self.meta_learner.skip(len(window))
        elif len(window) == 1:
            self.meta_learner.skip(1)
        else:
            self.hypergradient = self._differentiate(window).float().cpu()
            self.meta_learner.learn(self.hypergradient)

    def _differentiate(self, window: Window) -> Tensor:
        replays = [replay for replay in window.replays if replay]
        # A window that was resumed from a checkpoint has no replays, so it falls back to first
        # order.
        if self._unroller and len(replays) == len(window):
            return self._unroller.exact(replays, torch.stack(window.rates))
        return first_order(torch.stack(window.slopes).float().cpu())

    @torch.no_grad()
    def cut(self) -> None:
        self.meta_learner.network.bias.sub_(math.log(CUT))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"has_anchor": self._has_anchor}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._has_anchor = state["has_anchor"]
