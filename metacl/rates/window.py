"""The record of a few updates, which the guard judges and a policy learns from."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

# Computes one step's loss again.
Replay = Callable[[], Tensor]


@dataclass
class Window:
    """Each list has an entry for every update so far.

    Attributes:
        rates: [groups] the rates that were used, with the coefficient and the schedule.
        losses: scalars; None for a step that was given no loss.
        slopes: [groups] see `hypergradients.slopes`. Empty if the rates are fixed.
        replays: None for a step that was given none. They are code, so they are never saved.
    """

    rates: list[Tensor] = field(default_factory=list)
    losses: list[Tensor | None] = field(default_factory=list)
    slopes: list[Tensor] = field(default_factory=list)
    replays: list[Replay | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rates)

    def state_dict(self) -> dict[str, list]:
        return {"rates": [*self.rates], "losses": [*self.losses], "slopes": [*self.slopes]}

    @classmethod
    def from_state_dict(cls, state: dict[str, list], like: Tensor) -> "Window":
        """Rebuild a window, with its tensors on the device of `like`."""
        lists = {
            name: [None if value is None else value.to(like.device) for value in values]
            for name, values in state.items()
        }
        return cls(**lists, replays=[None] * len(state["rates"]))  # type: ignore[arg-type]
