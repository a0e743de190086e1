"""What a policy is. It proposes the rates, and never touches the weights."""

from typing import Any

import torch
from torch import Tensor

from metacl.rates.policies.meta_learner import MetaLearner
from metacl.rates.window import Replay, Window

# The rates are divided by this after a divergence.
CUT = 3.0


class Policy:
    """Proposes each window's rates.

    For every window the optimiser calls `plan`, then `observe` before each update, and finally
    `learn` if the guard kept the window or `cut` if it did not.

    Attributes:
        name: saved with the state, so that no policy loads another's.
        needs_slopes: whether the optimiser should record them in the window.
    """

    name: str
    needs_slopes = False

    def restarts(self) -> bool:
        """Whether the coming window should begin from the weights that the last one began from."""
        return False

    def forgets_moments(self) -> bool:
        """Whether the update rule should begin the coming window with no moments."""
        return False

    def plan(self, steps: int) -> Tensor:
        """[steps, groups] the rates of the coming window."""
        raise NotImplementedError

    def observe(self, rates: Tensor, replay: Replay | None) -> None:
        """Called before each update at the `rates` [groups], once the gradients are computed."""

    def learn(self, window: Window) -> None:
        """Learn from a window that the guard has kept."""

    def cut(self) -> None:
        """Lower the rates, since a window diverged and was undone."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


class FixedPolicy(Policy):
    """The same `rates` [groups] at every step."""

    name = "fixed"

    def __init__(self, rates: Tensor) -> None:
        self.rates = rates

    def plan(self, steps: int) -> Tensor:
        return self.rates.expand(steps, -1)

    def cut(self) -> None:
        self.rates = self.rates / CUT

    def state_dict(self) -> dict[str, Any]:
        return {"rates": self.rates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rates = state["rates"].to(self.rates)


class LearnedPolicy(Policy):
    """A policy with an LSTM, which begins to learn after `warmup` steps at the initial rates.

    Attributes:
        hypergradient: [T, groups] the derivative of the latest window's summed loss by the
            logarithm of each step's and layer's rate.
    """

    needs_slopes = True

    def __init__(self, meta_learner: MetaLearner, warmup: int) -> None:
        self.meta_learner, self._warmup_left = meta_learner, warmup
        self.hypergradient = torch.zeros(0, len(meta_learner.memory.logits))

    def state_dict(self) -> dict[str, Any]:
        return self.meta_learner.state_dict() | {"warmup_left": self._warmup_left}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.meta_learner.load_state_dict(state)
        self._warmup_left = state["warmup_left"]
