"""Can the inner rates set the rate of `fit` for each layer and step?

They are meta-trained across tasks, on the loss of the head of `fit`. Twenty steps of a transformer
are too many to differentiate through, so the hypergradient is of the first order: the queries'
gradient at the end, dotted with what each step added.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from benchmarks.tuning.trials import Embeddings, Size, Trial, e5, minilm
from metacl import InnerRates
from metacl.classifier.heads.after_tuning import after_tuning
from metacl.data.tasks import Task
from metacl.encoders import TransformerEncoder

RESTARTS, SIZE = 30, Size(ways=5, shots=24, steps=20, drawn=24, queries=64)
_META_RATE = 3e-3
_LOGIT_SCALES = torch.logspace(-1, 1, 41)


class Tuning:
    """One trial, fine-tuned at the rate of `fit` times the inner rates.

    Attributes:
        path: if the rates are in training, each layer's weights before each step and at the end.
    """

    def __init__(self, trial: Trial, rates: InnerRates) -> None:
        trainer = trial.trainer()
        self.encoder: TransformerEncoder = trainer.learner.encoder
        self.layers = [_trained(layer) for layer in trainer.rates.groups.values()]
        self.path: list[list[Tensor]] = []
        self._learns = rates.training
        self.rates = rates.for_task(
            trial.untuned.examples, torch.from_numpy(trial.examples.class_ids)
        )
        trainer.rates.register_step_pre_hook(self._set_rates)
        trainer.run()
        self._note_weights()
        self.encoder.eval().zero_grad()

    def _set_rates(self, optimizer: Any, arguments: tuple[Any, ...], _: Any) -> None:
        self._note_weights()
        gradients = [_gradient(layer) for layer in self.layers]
        with torch.enable_grad():
            factors = self.rates.step(arguments[1], gradients, range(len(gradients)))
        for group, factor in zip(optimizer.param_groups, factors, strict=True):
            group["lr"] = factor.item()

    def _note_weights(self) -> None:
        if self._learns:
            self.path.append([parameters_to_vector(layer).detach() for layer in self.layers])

    def hypergradient(self) -> Tensor:
        """[steps, layers] the derivative by each log rate, once a loss has given its gradient."""
        gradients = [_gradient(layer) for layer in self.layers]
        return torch.tensor(
            [
                [g @ (new - old) for g, old, new in zip(gradients, *pair, strict=True)]
                for pair in pairwise(self.path)
            ]
        )


def _trained(weights: list[Tensor]) -> list[Tensor]:
    return [weight for weight in weights if weight.requires_grad]


def _gradient(weights: list[Tensor]) -> Tensor:
    return parameters_to_vector(
        torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights
    )


def new_rates() -> InnerRates:
    torch.manual_seed(0)
    return InnerRates(list(minilm().layer_groups()), initial=1.0)


def meta_trained(tasks: list[Task]) -> InnerRates:
    rates = new_rates()
    optimizer = torch.optim.Adam(rates.parameters(), _META_RATE)
    large = [task for task in tasks if (task.corpus.sizes > 2 * SIZE.shots).sum() > 1]
    for number in np.random.default_rng(0).permutation(len(large))[:RESTARTS]:
        trial = Trial.of(large[number], SIZE)
        tuning = Tuning(trial, rates)
        _query_loss(trial, tuning.encoder).backward()
        optimizer.zero_grad()
        (tuning.hypergradient() * torch.stack(tuning.rates.history).log()).sum().backward()
        optimizer.step()
    return rates.eval()


def _query_loss(trial: Trial, encoder: TransformerEncoder) -> Tensor:
    """At the best softmax temperature, so that the rates are not spent on finding it."""
    examples, queries = (encoder(rows.texts) for rows in (trial.examples, trial.queries))
    tuned = Embeddings(examples, trial.embedded_names(encoder), queries)
    # The adapter has seen these tasks, and would look better on them than on a user's.
    blend, joined = trial.blend(tuned, trial.kept("stock-e5", lambda: e5(adapted=False)))
    logits = after_tuning(blend, encoder.size).head.scores(joined)
    return min(F.cross_entropy(scale * logits, trial.answers) for scale in _LOGIT_SCALES)
