"""A convolution with max-pooling over each text, and a sparse backward pass, for a CPU.

Each filter has its maximum at only one window of each text, so a dense backward pass would mostly
multiply zeros.
"""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_OUTPUTS, _LINE, _FILTERS = _FACTORS = range(3)


def max_convolution(line: Tensor, windows: Tensor, filters: Tensor) -> Tensor:
    """A `TokenLine`'s vectors [T, D], its windows [N, L] and filters [C, K, D] -> [N, C]."""
    filters = filters.contiguous()
    with torch.no_grad():
        # Channels-last images need no copy and have the fastest kernels.
        states = F.conv2d(_as_image(line[None]), _as_image(filters))[0, :, 0].T
        by_text = _as_image(F.embedding(windows, states))
        maxima, at = F.max_pool2d(by_text, (1, windows.shape[1]), return_indices=True)
    winners = _Winners(windows.gather(1, at.flatten(1)), len(states), filters.shape[1])
    return _Derivative.apply(winners, _OUTPUTS, maxima.flatten(1).to(line.dtype), line, filters)


def _as_image(rows: Tensor) -> Tensor:
    """[N, L, D] -> [N, D, 1, L]"""
    return rows[:, None].permute(0, 3, 1, 2)


class _Winners:
    """The sum over n and c of `outputs[n, c] * dot(the window at starts[n, c], filters[c])`.

    It is linear in each of its three factors, so its derivative by one depends on the other two.

    Args:
        starts: [N, C] the window at which filter c is largest in text n.
        size: the number of windows in the line.
        width: K, the tokens in a window.
    """

    def __init__(self, starts: Tensor, size: int, width: int) -> None:
        self.starts, self.size, self.width = starts, size, width
        self._filter_bounds = torch.arange(0, starts.numel() + 1, len(starts))

    def derivative(self, by: int, outputs: Tensor, line: Tensor, filters: Tensor) -> Tensor:
        """`by` is the index of a factor, whose own value is not read."""
        if by == _OUTPUTS:
            wide = torch.promote_types(line.dtype, torch.float32)  # the kernel has no bf16
            return self._by_outputs(line.to(wide), filters.flatten(1).to(wide)).to(line.dtype)
        if by == _LINE:
            return self._by_line(outputs, filters.flatten(1))
        bags = self._by_filter, self._windows(line), self._filter_bounds
        return _weighted_sums(*bags, outputs.T.flatten()).unflatten(1, (self.width, -1))

    def _by_outputs(self, line: Tensor, filters: Tensor) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # PyTorch calls this layout a beta
            wanted = torch.sparse_csr_tensor(
                self._filter_bounds,
                self._by_filter,
                line.new_zeros(self.starts.numel()),
                (len(filters), self.size),
                check_invariants=False,
            )
        products = torch.sparse.sampled_addmm(wanted, filters, self._windows(line).T, beta=0)
        return products.values().view(len(filters), -1).T.contiguous()

    def _by_line(self, outputs: Tensor, filters: Tensor) -> Tensor:
        order, filter_numbers, bounds = self._by_window
        weights = outputs.flatten().index_select(0, order)
        by_window = _weighted_sums(filter_numbers, filters, bounds, weights)
        first, *others = by_window.chunk(self.width, 1)
        total = F.pad(first, (0, 0, 0, len(others)))
        for shift, part in enumerate(others, 1):
            total[shift : shift + self.size].add_(part)
        return total

    def _windows(self, line: Tensor) -> Tensor:
        """[size, K * D]"""
        depth = line.shape[1]
        return line.flatten().unfold(0, self.width * depth, depth).contiguous()

    @cached_property
    def _by_filter(self) -> Tensor:
        return self.starts.T.flatten()

    @cached_property
    def _by_window(self) -> tuple[Tensor, Tensor, Tensor]:
        """The winners in the order of their windows, their filters, and each window's bounds."""
        # NumPy sorts short integers by radix, four times as fast as PyTorch does.
        starts = self.starts.numpy().ravel()
        order = starts.astype(np.min_scalar_type(self.size)).argsort(kind="stable")
        bounds = np.zeros(self.size + 1, np.int64)
        np.bincount(starts, minlength=self.size).cumsum(out=bounds[1:])
        count = self.starts.shape[1]
        filters = order - order // count * count  # NumPy vectorises a division, but no remainder
        return torch.from_numpy(order), torch.from_numpy(filters), torch.from_numpy(bounds)


def _weighted_sums(numbers: Tensor, table: Tensor, bounds: Tensor, weights: Tensor) -> Tensor:
    """For each stretch of `numbers` between two `bounds`, the weighted sum of those rows."""
    return F.embedding_bag(
        numbers,
        table.detach(),
        bounds,
        mode="sum",
        per_sample_weights=weights,
        include_last_offset=True,
    )


class _Derivative(torch.autograd.Function):
    """A derivative of the winners' sum. Its own derivatives have the same form, to any order.

    In place of the factor `by`, pass None or, if it is already known, the result.
    """

    @staticmethod
    def forward(ctx: Any, winners: _Winners, by: int, *factors: Any) -> Tensor:
        ctx.winners, ctx.by = winners, by
        ctx.save_for_backward(*_without(factors, by))
        return winners.derivative(by, *factors) if factors[by] is None else factors[by].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factors = list(ctx.saved_tensors)
        factors[ctx.by] = gradient
        derivatives = [
            _Derivative.apply(ctx.winners, by, *_without(factors, by)) if due else None
            for by, due in zip(_FACTORS, ctx.needs_input_grad[2:], strict=True)
        ]
        return None, None, *derivatives


def _without(factors: Any, place: int) -> list[Any]:
    return [*factors[:place], None, *factors[place + 1 :]]
