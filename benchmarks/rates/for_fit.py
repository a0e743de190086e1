"""Algorithm 1 across tasks: can the LSTM set `fit`'s rate for each layer and step?

Each restart fine-tunes the stock encoder on a new task, as `fit` does. The LSTM then learns from
the first-order derivative of the loss on other rows of that task.
"""

import copy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.common import score_once
from metacl import load_config
from metacl.classifier.presets import PRESETS
from metacl.classifier.tuning import tuning_trainer
from metacl.data import Corpus
from metacl.data.tasks import balanced_sample
from metacl.encoders import TransformerEncoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.encoders.pretrained import MINILM
from metacl.learners.blend.prototype_bank import PrototypeBank
from metacl.numerics import class_sums
from metacl.prediction import Examples
from metacl.rates.policies.meta_learner import MetaLearner
from metacl.rates.policies.policy import FixedPolicy
from metacl.training.builders.splits import build_splits

RESTARTS, ROWS, QUERIES, MOST_WAYS, LENGTH = 30, 120, 96, 20, 32
STEPS = PRESETS["fast"].steps(ROWS)


def factors(outputs: Tensor) -> Tensor:
    """From a quarter to four times the hand-set rate."""
    return 16 ** (outputs - 0.5)


class Planned(FixedPolicy):
    """Multiplies the hand-set rates by `plan` [steps, groups], and keeps each step's weights."""

    def __init__(self, rates: Any, plan: Tensor, learns: bool) -> None:
        super().__init__(rates.rates)
        self._plan = F.pad(plan, (0, 0, 0, rates.window))
        # The word table is half of the model, and is left out of the derivative to save time.
        self.groups = [
            [weight for weight in group if len(weight) < 10_000]
            for group in rates.groups.values()
            if learns
        ]
        self.path: list[list[Tensor]] = []

    def plan(self, steps: int) -> Tensor:
        return self.rates * self._plan[len(self.path) :][:steps]

    def observe(self, *_: Any) -> None:
        self.path.append([torch.cat([w.detach().flatten() for w in g]) for g in self.groups])

    def hypergradient(self) -> Tensor:
        """[steps, groups] the present gradient, dotted with what each step added."""
        self.observe()
        gradients = [torch.cat([_gradient_of(weight) for weight in group]) for group in self.groups]
        return torch.tensor(
            [
                [float(g @ (new - old)) for g, old, new in zip(gradients, *pair, strict=True)]
                for pair in pairwise(self.path)
            ]
        )


def _gradient_of(weight: Tensor) -> Tensor:
    return (torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense()).flatten()


def draw(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    large = np.array(corpus.classes, dtype=object)[np.argsort(-corpus.sizes)][:MOST_WAYS]
    corpus = corpus.only(large.tolist())
    shots = min(ROWS // len(large), int(np.median(corpus.sizes)) // 2)
    corpus = corpus.only(np.array(corpus.classes, dtype=object)[corpus.sizes > shots].tolist())
    support, rest = corpus.draw(shots, seed)
    return support, balanced_sample(rest, 3 * QUERIES)


def tuned_logits(
    stock: TransformerEncoder, support: Corpus, queries: Corpus, plan: Tensor | None, learns: bool
) -> tuple[Tensor, Tensor, Planned]:
    """The queries' scaled cosines to the prototypes after fine-tuning, and their columns."""
    encoder = copy.deepcopy(stock)

    def embed(texts: list[str]) -> Tensor:
        return torch.from_numpy(TorchEmbedder(encoder).embed(texts).vectors)

    learner = PrototypeBank(encoder, embed(support.texts), torch.from_numpy(support.class_ids))
    trainer = tuning_trainer(learner, Examples.of(support.texts, support.labels), STEPS, seed=0)
    plan = torch.ones(STEPS, len(trainer.rates.groups)) if plan is None else plan
    trainer.rates.policy = policy = Planned(trainer.rates, plan, learns)
    trainer.run()
    encoder.zero_grad()
    encoder.eval()
    points, asked = (
        F.normalize(encoder(texts)) if learns else embed(texts)
        for texts in (support.texts, queries.texts)
    )
    sums = class_sums(points, torch.from_numpy(support.class_ids), len(support.classes))
    columns = torch.tensor([support.classes.index(label) for label in queries.labels])
    return 10 * asked @ F.normalize(sums).T, columns, policy


def learn_and_compare() -> dict[str, Any]:
    splits, rng = build_splits(load_config("general/adapter").data, 0), np.random.default_rng(0)
    stock = TransformerEncoder(MINILM, max_length=LENGTH, dropout=0.0)
    groups = len(stock.layer_groups())
    lstm = MetaLearner(torch.full((groups,), 0.5), hidden=100, meta_rate=0.1)
    for restart, number in enumerate(rng.permutation(len(splits.train.tasks))[:RESTARTS]):
        support, rest = draw(splits.train.tasks[number].corpus, restart)
        plan = factors(lstm.outputs(STEPS))
        logits, columns, policy = tuned_logits(
            stock, support, balanced_sample(rest, QUERIES), plan, learns=True
        )
        F.cross_entropy(logits, columns).backward()
        lstm.learn(policy.hypergradient(), factors)
        lstm.memory = lstm.network.start

    learned = factors(lstm.outputs(STEPS))
    accuracies: dict[str, list[float]] = {"hand-set": [], "learned": []}
    for task in {task.source: task for task in splits.validation.tasks}.values():
        for name, plan in {"hand-set": None, "learned": learned}.items():
            logits, columns, _ = tuned_logits(stock, *draw(task.corpus, 0), plan, learns=False)
            accuracies[name].append(round(float((logits.argmax(1) == columns).float().mean()), 4))
    return accuracies | {"factors": learned.mean(0).numpy().round(2).astype(float).tolist()}


if __name__ == "__main__":
    score_once("rates-for-fit", "fit", learn_and_compare)
