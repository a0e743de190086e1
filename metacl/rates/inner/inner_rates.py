"""A rate for each layer and inner step: equations 10 to 12 of MetaCLSLR, applied to adaptation."""

import math
from collections.abc import Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from metacl.errors import InputError, unknown
from metacl.rates.difficulty import TaskDifficulty
from metacl.rates.groups import param_groups, unwrapped
from metacl.rates.inner.libraries import higher_step, learn2learn_step

# Adam moves a parameter by about its rate in each update. This gain turns a usual rate, such as
# 0.003, into a change of a few percent in an inner rate, so that a start that is a hundred times
# too low is forgotten within a hundred updates.
_BIAS_GAIN = 20.0
# The LSTM's states are much alike from step to step, so it would be slow to tell the steps apart.
# Each of the first steps has a bias of its own, and the LSTM's gain is low, so as not to drown it.
_LSTM_GAIN = 0.3
_STEPS_WITH_A_BIAS = 10
# A rate stays within this factor of the initial one, either way, and so is always finite.
_LOG_RANGE = math.log(1e5)

# The tasks that `adapt` has begun, each for as long as its clone or optimiser lives.
_TASKS: WeakKeyDictionary[Any, "TaskRates"] = WeakKeyDictionary()


class InnerRates(nn.Module):
    """Learned rates for adapting a model to a task: one for each layer and inner step.

    A rate is an LSTM's output times the task's coefficient. The query loss trains the LSTM, so
    give this module's parameters to the outer optimiser, which should be Adam or one like it:

        rates = InnerRates(maml, initial=0.1)
        optimizer.add_param_group({"params": rates.parameters()})
        ...
        rates.adapt(clone, loss, features, labels)  # in place of clone.adapt(loss)

    Call `eval()` before testing, so that test tasks do not move the coefficient's range.

    Args:
        model: the module to adapt, with or without learn2learn's or higher's wrapper. For an inner
            loop of your own, the layers' names will do; see `for_task`.
        initial: the rate that every layer starts at.
        hidden: the LSTM's size. At 0 there is none, and each layer and step has a learned number.
        policy: under `task` the LSTM reads the support's loss, the coefficient and each layer's
            gradient norm. Under `paper` it reads only its own last rates, which stay under 1.
        coefficient: whether to scale the rates by the task's coefficient.

    Attributes:
        layers: the layers' names, in the order of the rates.
        difficulty: the `TaskDifficulty` that gives the coefficient, or None.
    """

    def __init__(
        self,
        model: nn.Module | Sequence[str],
        initial: float = 0.01,
        hidden: int = 20,
        policy: Literal["task", "paper"] = "task",
        coefficient: bool = True,
    ) -> None:
        super().__init__()
        if policy not in ("task", "paper"):
            raise unknown("policy", policy, ("task", "paper"))
        highest = 1 if policy == "paper" else math.inf
        if not 0 < initial < highest:
            raise InputError(f"inner rates must start between 0 and {highest}, not at {initial}")
        if hidden < 0:
            raise InputError(f"the LSTM's size cannot be negative, as {hidden} is")
        self.initial, self.policy = initial, policy
        self.layers, self._layer_of_weight = _layers(model)
        self.difficulty = TaskDifficulty() if coefficient else None
        inputs = len(self.layers) + (0 if policy == "paper" else 3)
        self.lstm = nn.LSTMCell(inputs, hidden) if hidden else None
        self.weight = nn.Parameter(torch.zeros(len(self.layers), hidden)) if hidden else None
        self.step_bias = nn.Parameter(torch.zeros(_STEPS_WITH_A_BIAS, len(self.layers)))
        self.bias = nn.Parameter(torch.zeros(len(self.layers)))
        if isinstance(model, nn.Module):
            self.to(next(model.parameters()).device)

    def adapt(
        self,
        learner: Any,
        loss: Tensor,
        features: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Any:
        """Take one inner step at the learned rates, and return what the library's own step does.

        Args:
            learner: a clone of learn2learn's `MAML`, `MetaSGD` or `GBML`, or the differentiable
                optimiser that `higher.innerloop_ctx` gives. Each new one begins a new task.
            loss: the support's loss.
            features: [N, ...] the support's embeddings, which give the coefficient. They are read
                at a task's first step. Without them the coefficient is 1.
            labels: [N] the support's classes.
        """
        is_higher = hasattr(learner, "_group_to_param_list")
        if not (is_higher or hasattr(type(learner), "adapt")):
            raise InputError(
                "adapt takes a learn2learn clone, or the optimiser from higher.innerloop_ctx, "
                f"not a {type(learner).__name__}"
            )
        if not is_higher and any(_is_original(w) for w in learner.module.parameters()):
            raise InputError("adapting the model itself would replace its weights; adapt a clone()")
        if learner not in _TASKS:
            _TASKS[learner] = self.for_task(features, labels)
        task, layers = _TASKS[learner], self._layer_of_weight

        def choose(gradients: Sequence[Tensor | None]) -> list[Tensor]:
            if len(gradients) != len(layers):
                raise InputError(
                    f"these rates were made for a model of {len(layers)} parameter tensors, and "
                    f"this one has {len(gradients)}"
                )
            return task.step(loss, gradients, layers)

        if is_higher:
            return higher_step(learner, loss, choose)
        return learn2learn_step(learner, loss, choose, self.initial)

    def for_task(self, features: Tensor | None = None, labels: Tensor | None = None) -> "TaskRates":
        """Begin a task whose support has these embeddings [N, ...] and classes [N]."""
        if (features is None) != (labels is None):
            raise InputError("the task's coefficient needs both the support's features and labels")
        if self.difficulty is None or features is None or labels is None:
            return TaskRates(self, self.bias.new_ones(()))
        return TaskRates(self, self.difficulty(features, labels).to(self.bias))


class TaskRates:
    """The rates of one task, step by step. It holds the LSTM's memory of that task.

    Attributes:
        coefficient: the task's, a scalar.
        history: [layers] the rates of each step so far.
    """

    def __init__(self, rates: InnerRates, coefficient: Tensor) -> None:
        self._rates, self.coefficient = rates, coefficient
        self.history: list[Tensor] = []
        self._memory: tuple[Tensor, Tensor] | None = None
        self._biases = (_BIAS_GAIN * (rates.bias + rates.step_bias)).unbind()
        # The latest rates' logarithms or logits, less those of the initial rate.
        self._shift = torch.zeros_like(rates.bias)

    def step(
        self, loss: Tensor, gradients: Sequence[Tensor | None], layers: Sequence[int]
    ) -> list[Tensor]:
        """The next step's rate for each weight, from the support's loss and its gradients.

        Args:
            gradients: one for each weight; None for a weight that has none.
            layers: each weight's layer, as a position in `InnerRates.layers`.
        """
        rates = self._rates
        shift = self._biases[min(len(self.history), _STEPS_WITH_A_BIAS - 1)]
        if rates.lstm is not None and rates.weight is not None:
            inputs = self._shift if rates.policy == "paper" else self._read(loss, gradients, layers)
            self._memory = rates.lstm(inputs[None], self._memory)
            shift = torch.addmv(shift, rates.weight, self._memory[0][0], alpha=_LSTM_GAIN)
        self._shift = shift.clamp(-_LOG_RANGE, _LOG_RANGE)
        if rates.policy == "paper":
            by_layer = (self._shift + math.log(rates.initial / (1 - rates.initial))).sigmoid()
        else:
            by_layer = rates.initial * self._shift.exp()
        self.history.append(self.coefficient * by_layer)
        each = self.history[-1].unbind()
        return [each[layer] for layer in layers]

    @torch.no_grad()
    def _read(
        self, loss: Tensor, gradients: Sequence[Tensor | None], layers: Sequence[int]
    ) -> Tensor:
        """[layers + 3] the LSTM's input: the gradient norms, loss, coefficient and step.

        They are constants to the outer gradient, which keeps a first-order loop first-order.
        """
        squares = torch.zeros_like(self._shift)
        for gradient, layer in zip(gradients, layers, strict=True):
            if gradient is not None:
                flat = gradient.to_dense().flatten().to(squares.dtype)
                squares[layer] += flat @ flat
        sizes = torch.cat([squares.sqrt(), loss.abs().reshape(1).to(squares)])
        is_first = squares.new_full((), 0 if self.history else 1)
        # Norms and losses span orders of magnitude, so the LSTM reads their logarithms.
        return torch.cat([(sizes + 1e-4).log() / 4, torch.stack([self.coefficient - 1, is_first])])


def _layers(model: nn.Module | Sequence[str]) -> tuple[list[str], list[int]]:
    """The layers' names, and the layer of each of the model's parameters."""
    if not isinstance(model, nn.Module):
        if isinstance(model, str) or not all(isinstance(name, str) for name in model):
            raise InputError("give InnerRates the module to adapt, or a list of its layers' names")
        return list(model), []
    model = unwrapped(model)
    groups = param_groups(model)
    layer = {weight: number for number, group in enumerate(groups) for weight in group["params"]}
    # A frozen weight has no gradient, so it does not matter which layer's rate it is given.
    return [group["name"] for group in groups], [layer.get(w, 0) for w in model.parameters()]


def _is_original(weight: Tensor) -> bool:
    return isinstance(weight, nn.Parameter) and weight.requires_grad
