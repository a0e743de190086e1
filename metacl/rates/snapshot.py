"""Copies of a model's weights to go back to."""

import torch
from torch import Tensor, nn


class Snapshots:
    """The trainable weights and the buffers, at the start of this window and of the one before."""

    def __init__(self, model: nn.Module) -> None:
        saved = model.state_dict(keep_vars=True).values()
        changing = (t for t in saved if t.requires_grad or not isinstance(t, nn.Parameter))
        self._live: list[Tensor] = list(dict.fromkeys(changing))
        self.start = {live: live.detach().clone() for live in self._live}
        self._earlier = {live: live.detach().clone() for live in self._live}

    @torch.no_grad()
    def advance(self) -> None:
        self.start, self._earlier = self._earlier, self.start
        torch._foreach_copy_(list(self.start.values()), self._live)

    @torch.no_grad()
    def restore(self, earlier: bool = False) -> None:
        if earlier:
            torch._foreach_copy_(list(self.start.values()), list(self._earlier.values()))
        torch._foreach_copy_(self._live, list(self.start.values()))

    def state_dict(self) -> list[Tensor]:
        return [*self.start.values(), *self._earlier.values()]

    def load_state_dict(self, state: list[Tensor]) -> None:
        for copy, saved in zip(self.state_dict(), state, strict=True):
            copy.copy_(saved)
