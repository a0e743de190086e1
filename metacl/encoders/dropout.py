"""Dropout whose mask is cheap on a CPU, and dropout that needs no random generator."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor, nn

_VALUES = 2**16  # of an int16
_NOISE_SIZE = 2**22
_LAYER_STRIDE = 2_654_435_761  # a prime, so that two layers read far apart in the noise


class FastDropout(nn.Dropout):
    """PyTorch's dropout takes a fifth of a small model's step on a CPU.

    This gets four mask values from each random int64, so the rate is rounded to 1 in 65,536.
    """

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


@cache
def dropout_noise(device: torch.device) -> Tensor:
    """Uniform numbers, the same on every device."""
    return torch.rand(_NOISE_SIZE, generator=torch.Generator().manual_seed(0)).to(device)


@contextmanager
def dropout_by_key(module: nn.Module, noise: Tensor, key: Tensor) -> Iterator[None]:
    """Within the block, the module's dropout reads `noise` at an offset that `key` sets.

    Under `vmap`, a generator's masks would depend on what else is in the batch.
    """

    def drop(number: int, layer: nn.Dropout, _: object, values: Tensor) -> Tensor:
        places = torch.arange(values.numel(), device=values.device).view(values.shape)
        draws = noise[(places + key + number * _LAYER_STRIDE) % len(noise)]
        return values * (draws >= layer.p) / (1 - layer.p)

    layers = [m for m in module.modules() if isinstance(m, nn.Dropout) and m.training and m.p]
    hooks = [m.eval().register_forward_hook(partial(drop, n)) for n, m in enumerate(layers)]
    try:
        yield
    finally:
        for layer, hook in zip(layers, hooks, strict=True):
            layer.train()
            hook.remove()
