"""An ordinary optimiser with the guard against divergence."""

from collections.abc import Sequence

from torch import nn

from metacl.rates.groups import Trainable, param_groups
from metacl.rates.optimizers import OptimizerName
from metacl.rates.windowed import WindowedOptimizer


class FixedRates(WindowedOptimizer):
    """A PyTorch optimiser with one rate for each layer group.

    A window of updates that ends in a NaN or an infinity is undone, and the rates are cut to a
    third. Nothing else interferes, so it serves as a baseline.

    Args:
        model: a module, parameters or parameter groups.
        update: `sgd`, `adam`, `adamw`, `rmsprop` or `adadelta`.
        initial: one rate, or one for each layer group.
        window: the updates in a window.
    """

    def __init__(
        self,
        model: Trainable,
        update: OptimizerName = "sgd",
        initial: float | Sequence[float] | None = None,
        window: int = 10,
    ) -> None:
        module = model if isinstance(model, nn.Module) else None
        super().__init__(param_groups(model), module, update, initial, window)
