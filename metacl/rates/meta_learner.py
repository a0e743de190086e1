"""The LSTM that sets each layer's rate: equations 10 and 11 of MetaCLSLR."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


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
