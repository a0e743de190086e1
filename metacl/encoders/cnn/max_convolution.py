"""A convolution with max-pooling over each text, and a sparse backward pass.

Each filter has its maximum at only one window of each text, so a dense backward pass would mostly
multiply zeros.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# A bf16 product is compiled for each new shape, so there should be few shapes.
_ROW_MULTIPLE = 64
_OUTPUTS, _WINDOWS, _FILTERS = _FACTORS = range(3)


def max_convolution(inputs: Tensor, lengths: Tensor, filters: Tensor) -> Tensor:
    """The texts' tokens end to end [T, D], their lengths [N] and filters [C, K, D] -> [N, C].

    K is odd, and each text is padded with zeros so that it has a window for each token.
    """
    width, reach = filters.shape[1], filters.shape[1] // 2
    size = -(-(len(inputs) + reach * len(lengths)) // _ROW_MULTIPLE) * _ROW_MULTIPLE
    firsts = torch.arange(len(inputs)) + reach * torch.repeat_interleave(lengths)
    line = inputs.new_zeros(size + width - 1, inputs.shape[1]).index_copy(0, firsts + reach, inputs)
    windows = torch.cat([line[shift : shift + size] for shift in range(width)], 1)
    filters = filters.flatten(1)

    # [N, L] each text's windows; a shorter text repeats its last.
    offsets = torch.arange(int(lengths.max())).minimum(lengths[:, None] - 1)
    places = firsts[lengths.cumsum(0) - lengths, None] + offsets
    states = F.embedding(places, F.linear(windows.detach(), filters.detach()))
    image = states[:, None].permute(0, 3, 1, 2)
    maxima, at = F.max_pool2d(image, (1, places.shape[1]), return_indices=True)
    winners = places.gather(1, at.flatten(1))
    known = maxima.flatten(1).to(filters.dtype)
    return _Derivative.apply(winners, size, _OUTPUTS, known, windows, filters)


class _Derivative(torch.autograd.Function):
    """A derivative of `sum over n, c of outputs[n, c] * dot(windows[winners[n, c]], filters[c])`.

    `winners[n, c]` is the window at which filter c is largest in text n, and `size` is the number
    of windows. The sum is linear in each of its three factors, so its derivative by one of them has
    derivatives of the same form, to any order. `by` is that factor's index. Pass None for that
    factor or, if it is already known, the result.
    """

    @staticmethod
    def forward(winners: Tensor, size: int, by: int, *factors: Any) -> Tensor:
        outputs, windows, filters = factors
        if factors[by] is not None:
            return factors[by].clone()
        if by == _OUTPUTS:
            return F.linear(windows, filters).gather(0, winners).to(filters.dtype)
        if by == _FILTERS:
            return F.embedding_bag(winners.T, windows, mode="sum", per_sample_weights=outputs.T)
        order = winners.flatten().int().argsort(stable=True)
        counts = winners.flatten().bincount(minlength=size)
        bags = order % len(filters), filters, counts.cumsum(0) - counts
        return F.embedding_bag(*bags, mode="sum", per_sample_weights=outputs.flatten()[order])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        winners, ctx.size, ctx.by, *factors = inputs
        ctx.save_for_backward(winners, *_without(factors, ctx.by))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        winners, *factors = ctx.saved_tensors
        factors[ctx.by] = gradient
        derivatives = [
            _Derivative.apply(winners, ctx.size, by, *_without(factors, by)) if due else None
            for by, due in zip(_FACTORS, ctx.needs_input_grad[3:], strict=True)
        ]
        return None, None, None, *derivatives


def _without(factors: list[Any], place: int) -> list[Any]:
    return [*factors[:place], None, *factors[place + 1 :]]
