"""Each row of the table: how its learner is built and trained."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from torch import nn

from benchmarks.inner_rates import methods
from metacl.encoders import GloveCNN
from metacl.episodes import Episode
from metacl.learners import Prototypical

FIXED_RATES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
STARTS = (0.001, 0.01, 0.1)
# The rivals and the ablations start from the highest, which is the nearest to a good fixed rate.
START = STARTS[-1]


class Contender(NamedTuple):
    """`build` takes the encoder and the ways."""

    build: Callable[[GloveCNN, int], nn.Module]
    train: Callable[[nn.Module, Sequence[Episode]], None] = methods.train


def _maml(rate: float, **learned: object) -> Contender:
    return Contender(lambda encoder, _: methods.maml(encoder, rate, **learned))


def _pn(train: Callable[[nn.Module, Sequence[Episode]], None] = methods.train) -> Contender:
    return Contender(lambda encoder, _: Prototypical(encoder), train)


def _bounded(hidden: int = 100, coefficient: bool = True) -> Contender:
    return _pn(partial(methods.train_bounded, hidden=hidden, coefficient=coefficient))


# PN comes first, since the others' answers are compared with its.
CONTENDERS = {
    "PN": _pn(),
    **{f"learned from {rate}": _maml(rate, policy="task") for rate in STARTS},
    **{f"fixed at {rate}": _maml(rate) for rate in FIXED_RATES},
    # On validation classes, MetaSGD's rates learned better at 0.01 than at 0.003.
    "MetaSGD": Contender(
        lambda encoder, ways: methods.MetaSGD(encoder, ways, START),
        partial(methods.train, rates_rate=0.01),
    ),
    "one number a layer": Contender(lambda encoder, _: methods.one_number_a_layer(encoder, START)),
    "learned, no LSTM": _maml(START, hidden=0),
    "learned, no coefficient": _maml(START, coefficient=False),
    "bounded": _bounded(),
    "bounded, no LSTM": _bounded(hidden=0),
    "bounded, no coefficient": _bounded(coefficient=False),
}
