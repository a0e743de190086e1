"""What a policy is, and the simplest one. A policy proposes the rates and never touches weights."""

from typing import Any

from torch import Tensor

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
