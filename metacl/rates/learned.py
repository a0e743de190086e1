"""The optimiser that learns its own rate for each layer."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

from torch import Tensor, nn

from metacl.errors import InputError, unknown
from metacl.rates.groups import Trainable
from metacl.rates.policies.base_rate import BaseRate
from metacl.rates.policies.bounded import BoundedPolicy
from metacl.rates.policies.hypergradients import Unroller
from metacl.rates.policies.meta_learner import MetaLearner
from metacl.rates.policies.paper import PaperPolicy
from metacl.rates.policies.policy import LearnedPolicy
from metacl.rates.windowed import WindowedOptimizer

PolicyName = Literal["bounded", "paper"]
Mode = Literal["online", "restart"]
Gradient = Literal["first-order", "exact"]
# The bounded policy's initial rate, which is low enough for a pretrained transformer.
_LOW_RATE = 1e-5
_PAPERS_HIDDEN = 100


class LearnedRates(WindowedOptimizer):
    """A PyTorch optimiser that learns its own rate for each layer group.

        optimizer = LearnedRates(model, total_steps=1000)
        for ...:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    A window of updates that diverges is undone, and the rates are cut. Pass `step` the loss, and
    a spike in it counts as a divergence too.

    Args:
        model: a module, parameters or parameter groups.
        update: the update rule, `sgd` or `adam`. By default Adam under the bounded policy, else
            SGD.
        initial: the rate to start at, or one for each layer group. The bounded policy only rises
            from there, so leave it out or keep it low.
        window: the number of steps between two meta-updates. A divergence undoes a whole window.
        mode: `online` trains the model continuously. `restart`, as in the paper, starts each window
            from the same weights, which a window's last `step` puts back.
        gradient: `first-order`, or `exact`, which needs a module, and `replay` in each `step`.
        warmup: steps at the initial rates before learning begins; `restart` starts from their end.
        hidden: the LSTM's size; 0 learns the rates with no LSTM. By default 100 under the
            paper's policy, and 0 under the bounded one. A loaded state brings its own size.
        meta_rate: about how far a rate's logarithm can move in one window.
        policy: `bounded` estimates a base rate that is lowered only on divergence, and learns
            each layer's factor on it. Under `paper` the LSTM sets the rates outright. The default
            is `bounded`. Restarts and exact gradients exist only under `paper`, and imply it.
        total_steps: the rates decay linearly to 0 over this many steps. The bounded policy also
            keeps Adam's rates lower in a longer run.
        weight_decay: decoupled, as in AdamW, for the groups that do not set their own.
    """

    policy: LearnedPolicy

    def __init__(
        self,
        model: Trainable,
        update: Literal["sgd", "adam"] | None = None,
        initial: float | Sequence[float] | None = None,
        window: int = 10,
        mode: Mode = "online",
        gradient: Gradient = "first-order",
        warmup: int = 0,
        hidden: int | None = None,
        meta_rate: float = 0.1,
        *,
        policy: PolicyName | None = None,
        total_steps: int | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        policy = _checked_policy(policy, mode, gradient)
        if policy == "bounded":
            if window < 2:
                raise InputError("the bounded policy needs windows of at least two updates")
            update, initial = update or "adam", _LOW_RATE if initial is None else initial
        if hidden is None:
            hidden = 0 if policy == "bounded" else _PAPERS_HIDDEN
        exact = gradient == "exact"
        if exact and (weight_decay or not isinstance(model, nn.Module)):
            raise InputError("exact hypergradients need a module, and no weight decay")
        # An exact replay must repeat the real updates, and higher has no sparse Adam. So exact
        # hypergradients turn sparse updates off.
        super().__init__(
            model, update or "sgd", initial, window, total_steps, weight_decay, not exact
        )
        if any(group["maximize"] for group in self.param_groups):
            raise InputError("learned rates lower a loss; negate it instead of setting maximize")
        if not ((self.rates > 0) & (self.rates < 1)).all():
            raise InputError("learned rates must start between 0 and 1")

        if policy == "bounded":
            base = BaseRate(self.groups, self.rates, is_adaptive=update != "sgd")
            base.total_steps = total_steps
            self.policy = BoundedPolicy(base, hidden, meta_rate, warmup)
        else:
            unroller = None
            if exact and isinstance(model, nn.Module):
                unroller = partial(Unroller, model, self.optimizer.dense)
            meta_learner = MetaLearner(self.rates, hidden, meta_rate)
            self.policy = PaperPolicy(meta_learner, warmup, mode == "restart", unroller)

    @property
    def hypergradient(self) -> Tensor:
        """[T, groups] the derivative of the latest window's summed loss by each log rate."""
        return self.policy.hypergradient


def _checked_policy(policy: PolicyName | None, mode: Mode, gradient: Gradient) -> PolicyName:
    _check_choice("mode", mode, Mode)
    _check_choice("gradient", gradient, Gradient)
    needs_paper = mode == "restart" or gradient == "exact"
    policy = policy or ("paper" if needs_paper else "bounded")
    _check_choice("policy", policy, PolicyName)
    if policy == "bounded" and needs_paper:
        raise InputError("restarts and exact hypergradients belong to the paper policy")
    return policy


def _check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise unknown(what, value, get_args(choices))
