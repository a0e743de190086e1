"""The LSTM that sets each layer's rate: equations 10 and 11 of MetaCLSLR."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from metacl.rates.optimizers import load_moments, moments


class Memory(NamedTuple):
    """The last rates as logits [groups], and the LSTM's hidden and cell state [hidden]."""

    logits: Tensor
    hidden: Tensor
    cell: Tensor


class RateLSTM(nn.Module):
    """Maps the last rates to the next. It starts out giving the `initial` [groups] ones.

    With `hidden` 0 there is no LSTM, and each layer's rate is one learned number.
    """

    def __init__(self, initial: Tensor, hidden: int = 100) -> None:
        super().__init__()
        self.start = Memory(initial.logit(), torch.zeros(hidden), torch.zeros(hidden))
        self.lstm = nn.LSTMCell(len(initial), hidden) if hidden else None
        self.weight = nn.Parameter(torch.zeros(len(initial), hidden))
        self.bias = nn.Parameter(initial.logit())

    def forward(self, memory: Memory, steps: int) -> tuple[Tensor, list[Memory]]:
        """The rates of the next steps [steps, groups], and the memory after each."""
        memories = []
        logits, hidden, cell = memory
        for _ in range(steps):
            if self.lstm is not None:
                # Rates span orders of magnitude, so the LSTM reads them as scaled logits.
                hidden, cell = self.lstm(logits / 10, (hidden, cell))
            logits = torch.addmv(self.bias, self.weight, hidden)
            memories.append(Memory(logits, hidden, cell))
        return torch.stack([memory.logits for memory in memories]).sigmoid(), memories


class MetaLearner:
    """A `RateLSTM` with its memory and its own optimiser. It stays on the CPU.

    Args:
        initial: [groups] its first outputs, between 0 and 1.
        meta_rate: about how far an output's logit can move in one lesson.
    """

    def __init__(self, initial: Tensor, hidden: int, meta_rate: float) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.network = RateLSTM(initial.cpu(), hidden)
        self.memory = self.network.start
        # Adam moves all of a row's weights at once, so each gets a share of the bias's step.
        bias = self.network.bias
        rest = [weight for weight in self.network.parameters() if weight is not bias]
        self._optimizer = torch.optim.Adam(
            [{"params": [bias]}, {"params": rest, "lr": meta_rate / 10 / max(hidden, 1) ** 0.5}],
            lr=meta_rate,
            betas=(0.5, 0.99),
            fused=True,
        )

    @torch.no_grad()
    def outputs(self, steps: int) -> Tensor:
        """[steps, groups] for the next steps. The memory stays where it is."""
        return self.network(self.memory, steps)[0]

    @torch.no_grad()
    def skip(self, steps: int) -> None:
        """Move the memory past so many steps, and learn nothing from them."""
        self.memory = self.network(self.memory, steps)[1][-1]

    @torch.enable_grad()
    def learn(
        self, hypergradient: Tensor, to_rates: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        """Learn from the steps that were taken, and move the memory past them.

        Args:
            hypergradient: [steps, groups] the loss's derivative by the rates' logarithms.
            to_rates: what made rates of the outputs, if they were not the rates themselves.
        """
        outputs, memories = self.network(self.memory, len(hypergradient))
        rates = to_rates(outputs) if to_rates else outputs
        # Its size varies by orders of magnitude between layers and windows; its direction counts.
        direction = (hypergradient / hypergradient.sum(0).abs()).nan_to_num(0, 0, 0).clamp(-1, 1)
        self._optimizer.zero_grad()
        rates.backward(direction / rates.detach().clamp(min=1e-30))
        self._optimizer.step()
        self.memory = Memory(*(part.detach() for part in memories[-1]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "meta_learner": self.network.state_dict(),
            "meta_optimizer": moments(self._optimizer),
            "memory": list(self.memory),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["meta_learner"])
        load_moments(self._optimizer, state["meta_optimizer"])
        self.memory = Memory(*(part.cpu() for part in state["memory"]))
