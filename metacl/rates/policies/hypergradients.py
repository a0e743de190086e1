"""The derivative of a window's summed loss by the logarithm of each step's and layer's rate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from metacl.rates.functional import call_with, differentiable
from metacl.rates.groups import Groups
from metacl.rates.optimizers import sparse_tables


@torch.no_grad()
def slopes(groups: Groups, start: Mapping[Tensor, Tensor]) -> Tensor:
    """[groups] each layer's gradient dotted with how far it has moved since `start`.

    To first order, that is the derivative of the present loss by the logarithm of a factor on all
    of that layer's rates in the window so far. It holds for any update rule and stores nothing.
    """
    totals = []
    for weights in groups.values():
        products = [weights[0].new_zeros(())]
        for weight, gradient, used_part in used_gradients(weights):
            products.append(gradient @ (used_part(weight) - used_part(start[weight])))
        totals.append(torch.stack(products).sum())
    return torch.stack(totals)


def used_gradients(
    weights: Sequence[Tensor],
) -> Iterator[tuple[Tensor, Tensor, Callable[[Tensor], Tensor]]]:
    """Each weight that has a gradient, that gradient flattened, and a function that flattens a
    tensor of the weight's shape alike. Of a sparse gradient, both keep only the rows that it has.
    """
    for weight in weights:
        if weight.grad is not None and weight.grad.is_sparse:
            # Store the coalesced gradient, since the update rule would compute it anyway.
            weight.grad = weight.grad.coalesce()
            yield weight, weight.grad.values().flatten(), partial(_rows, weight.grad.indices()[0])
        elif weight.grad is not None:
            yield weight, weight.grad.flatten(), torch.flatten


def _rows(rows: Tensor, table: Tensor) -> Tensor:
    return table.index_select(0, rows).flatten()


def first_order(window_slopes: Tensor) -> Tensor:
    """First-order hypergradients [T, groups]: each step's slope, split evenly over earlier steps.

    Telling those steps apart would take a copy of every update.
    """
    shares = window_slopes[1:] / torch.arange(1, len(window_slopes))[:, None]
    return torch.cat([shares.flip(0).cumsum(0).flip(0), torch.zeros_like(window_slopes[:1])])


class Unroller(nn.Module):
    """Replays a window with higher's differentiable optimisers, from the state at its creation."""

    def __init__(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        import higher

        super().__init__()
        self.model = model
        self._live = [weight for group in optimizer.param_groups for weight in group["params"]]
        self._weights = [weight.detach().clone().requires_grad_() for weight in self._live]
        saved = self.state_dict()
        self._state = {name: b.clone() for name, b in self.named_buffers() if name in saved}
        self._optimizer = higher.optim.get_diff_optim(optimizer, self._live)
        self._adam = optimizer.defaults if isinstance(optimizer, torch.optim.Adam) else None
        self._steps_done = max((int(s["step"]) for s in optimizer.state.values() if s), default=0)

    def forward(self, replay: Callable[[], Tensor]) -> Tensor:
        return replay()

    def exact(self, replays: Sequence[Callable[[], Tensor]], rates: Tensor) -> Tensor:
        """Exact hypergradients [T, groups], from T steps' loss functions and rates [T, groups]."""
        log_factors = torch.zeros_like(rates, requires_grad=True)
        weights, losses = self._weights, []
        with differentiable(), _dense_gradients(self.model):
            for replay, step_rates in zip(replays, rates * log_factors.exp(), strict=True):
                with_own_buffers = partial(call_with, self, self._state, replay)
                loss, *gradients = _LossAndGradients.apply(with_own_buffers, self._live, *weights)
                losses.append(loss)
                if len(losses) < len(replays):
                    override = {"lr": list(step_rates), **self._epsilon(len(losses))}
                    # higher wants a loss to differentiate; the callback replaces what it finds.
                    no_loss = torch.zeros((), requires_grad=True)
                    weights = self._optimizer.step(
                        no_loss, weights, override, lambda _, known=gradients: known
                    )
            total = torch.stack(losses).sum()
            return torch.autograd.grad(total, log_factors, materialize_grads=True)[0]

    def _epsilon(self, step: int) -> dict[str, list[float]]:
        """Rescale epsilon to match PyTorch's Adam: higher adds it before the bias correction."""
        if self._adam is None:
            return {}
        correction = 1 - self._adam["betas"][1] ** (self._steps_done + step)
        return {"eps": [self._adam["eps"] * correction**0.5]}


class _LossAndGradients(torch.autograd.Function):
    """A replay's loss and its gradients, as a function of values for the model's weights.

    The model keeps its own parameters, which only hold those values meanwhile. So a replay works
    with whatever refers to them, such as an inner optimiser that was made once.
    """

    @staticmethod
    def forward(ctx: Any, replay: Callable[[], Tensor], live: list[Tensor], *values: Tensor) -> Any:
        ctx.live, ctx.values = live, [value.detach() for value in values]
        ctx.set_materialize_grads(False)
        with _holding(live, ctx.values), torch.enable_grad():
            loss = replay()
            ctx.outputs = (
                loss,
                *torch.autograd.grad(loss, live, create_graph=True, allow_unused=True),
            )
        return tuple(None if output is None else output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *by_output: Tensor | None) -> Any:
        pairs = zip(ctx.outputs, by_output, strict=True)
        used = [(output, by) for output, by in pairs if by is not None and output.requires_grad]
        outputs, directions = zip(*used, strict=True)
        with _holding(ctx.live, ctx.values):
            return (
                None,
                None,
                *torch.autograd.grad(outputs, ctx.live, directions, allow_unused=True),
            )


@contextmanager
def _holding(weights: list[Tensor], values: list[Tensor]) -> Iterator[None]:
    own = [weight.data for weight in weights]
    for weight, value in zip(weights, values, strict=True):
        weight.data = value
    try:
        yield
    finally:
        for weight, value in zip(weights, own, strict=True):
            weight.data = value


@contextmanager
def _dense_gradients(model: nn.Module) -> Iterator[None]:
    """A sparse gradient has no derivative."""
    tables = sparse_tables(model)
    for table in tables:
        table.sparse = False
    try:
        yield
    finally:
        for table in tables:
            table.sparse = True
