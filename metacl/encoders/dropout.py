"""Dropout whose mask is cheap on a CPU, where PyTorch's takes a fifth of a small model's step."""

import torch
from torch import Tensor, nn

_VALUES = 2**16  # of an int16


class FastDropout(nn.Dropout):
    """Gets four mask values from each random int64, so the rate is rounded to 1 in 65,536."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _VALUES)
        if not (self.training and input.is_cpu and 0 < dropped < _VALUES):
            return super().forward(input)
        numbers = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        # In the input's own memory order, which keeps the product below contiguous.
        order = torch.empty_like(input, device="meta").stride()
        draws = numbers.view(torch.int16).as_strided(input.shape, order)
        mask = torch.ge(draws, dropped - _VALUES // 2, out=torch.empty_like(input))
        return input * mask.mul_(_VALUES / (_VALUES - dropped))
