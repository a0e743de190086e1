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
        meta_rate: about how far an output's logit can move in one meta-update.
    """

    def __init__(self, initial: Tensor, hidden: int, meta_rate: float) -> None:
        self._initial, self._meta_rate = initial.cpu(), meta_rate
        self._build(hidden)

    def _build(self, hidden: int) -> None:
        meta_rate = self._meta_rate
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.network = RateLSTM(self._initial, hidden)
        self.memory = self.network.start
        # Adam moves every weight of a row by about its rate, and their effects add up. So these
        # weights get a lower rate than the bias.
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
        """The outputs [steps, groups] for the next steps, without advancing the memory."""
        return self.network(self.memory, steps)[0]

    @torch.no_grad()
    def skip(self, steps: int) -> None:
        """Advance the memory by `steps` steps, without a meta-update."""
        self.memory = self.network(self.memory, steps)[1][-1]

    @torch.enable_grad()
    def learn(
        self, hypergradient: Tensor, to_rates: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        """Make one meta-update from the steps that were taken, and advance the memory past them.

        Args:
            hypergradient: [steps, groups] the loss's derivative by the rates' logarithms.
            to_rates: maps the LSTM's outputs to rates; by default the outputs are the rates.
        """
        outputs, memories = self.network(self.memory, len(hypergradient))
        rates = to_rates(outputs) if to_rates else outputs
        # The hypergradient's size varies by orders of magnitude between layers and windows, so it
        # is normalised.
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
        self._build(hidden=state["meta_learner"]["weight"].shape[1])
        self.network.load_state_dict(state["meta_learner"])
        load_moments(self._optimizer, state["meta_optimizer"])
        self.memory = Memory(*(part.cpu() for part in state["memory"]))
