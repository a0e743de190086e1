"""learn2learn's own algorithms, as learners."""

from typing import Any, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from metacl.episodes import Episode
from metacl.errors import require
from metacl.learners.gradient.bert import with_adam
from metacl.learners.gradient.inner_loop import AdaptingLearner, Rates, RatesName, Update, descend
from metacl.learners.gradient.objectives import (
    Gradients,
    LearnerObjective,
    LinearHeadObjective,
    Objective,
    Weights,
    prototype_head,
    zero_head,
)
from metacl.learners.learner import Learner, Outcome
from metacl.learners.metric.mlman import MLMAN
from metacl.learners.metric.proto import Prototypical
from metacl.rates.inner.libraries import adapt_along

Wrapped = Literal["maml", "proto-maml", "bert", "proto", "mlman"]
# Each wrapped learner's usual inner rate and number of steps.
_USUAL = {
    "maml": (0.1, 5),
    "proto-maml": (0.01, 1),
    "bert": (2e-5, 2),
    "proto": (0.01, 1),
    "mlman": (0.01, 1),
}


class L2LGradient(AdaptingLearner):
    """A learner whose weights are adapted by learn2learn's `MAML`, `MetaSGD` or `GBML`.

    `proto` and `mlman` take their steps on their own loss over the support. The others have a
    linear head. It stays outside the wrapper, whose modules have a fixed width, and takes plain
    steps. `bert` is first-order, and its steps are along Adam's directions.

    Args:
        algorithm: `MAML`, `MetaSGD`, or `GBML` with a learned scale on each gradient.
        inner_rate: the rate of the inner steps; MetaSGD and learned rates start from it. By
            default that of the wrapped learner, and 0.01 for `proto` and `mlman`.
        inner_steps: how many inner steps. By default as many as the wrapped learner takes, and 1
            for `proto` and `mlman`.
        first_order: treat the inner gradients as constants.
        scale: multiplies the logits, except MLMAN's.
        wraps: `maml`, `proto-maml`, `bert`, `proto` or `mlman`.
        inner_rates: `fixed`, `learned` or `paper`, as for `maml`.
    """

    def __init__(
        self,
        encoder: Any,
        algorithm: Literal["MAML", "MetaSGD", "GBML"] = "MAML",
        inner_rate: PositiveFloat | None = None,
        inner_steps: PositiveInt | None = None,
        first_order: bool = False,
        scale: PositiveFloat = 1.0,
        wraps: Wrapped = "maml",
        inner_rates: RatesName = "fixed",
    ) -> None:
        rate, steps = _USUAL[wraps]
        first_order = first_order or wraps == "bert"
        super().__init__(encoder, inner_rate or rate, inner_steps or steps, first_order)
        l2l = require("learn2learn", "learn2learn")
        self.wraps, self.scale = wraps, scale
        for module in encoder.modules():
            if isinstance(module, nn.Embedding):
                module.sparse = False
        self.matcher: nn.Module | None = None
        if wraps == "proto":
            self.matcher = Prototypical(encoder, scale=scale)
        elif wraps == "mlman":
            self.matcher = MLMAN(encoder)
        adapted = encoder if self.matcher is None else self.matcher
        self.use_rates(inner_rates, adapted, has_head=self.matcher is None)

        options: dict[str, Any] = {"lr": self.inner_rate}
        if algorithm == "GBML":
            options["transform"] = lambda weight: l2l.nn.Scale(weight.shape)
        # The wrapper gets only the trainable weights, since MetaSGD cannot take frozen ones.
        trainable = nn.ParameterList(w for w in adapted.parameters() if w.requires_grad)
        self.inner_loop = getattr(l2l.algorithms, algorithm)(trainable, **options)

    def objective(self, episode: Episode, second_order: bool) -> Objective:
        if self.matcher is not None:
            return LearnerObjective(self.matcher, episode, second_order)
        head = zero_head if self.wraps == "maml" else prototype_head
        return LinearHeadObjective(self.encoder, episode, head, self.scale, "all", second_order)

    def update_rule(self) -> Update:
        clone = self.inner_loop.clone()

        def step(weights: Weights, gradients: Gradients, rates: Rates) -> Weights:
            wrapped = list(clone.module.parameters())
            count = len(wrapped)
            head = descend(weights[count:], gradients[count:], rates[count:])
            if all(gradient is None for gradient in gradients[:count]):
                return [*weights[:count], *head]
            directions = {
                weight: torch.zeros_like(weight) if by is None else by * (rate / self.inner_rate)
                for weight, by, rate in zip(wrapped, gradients, rates, strict=False)
            }
            adapt_along(clone, directions)
            return [*clone.module.parameters(), *head]

        return with_adam(step) if self.wraps == "bert" else step


class L2LPrototypical(Learner):
    """learn2learn's `PrototypicalClassifier` on an encoder.

    Args:
        distance: `euclidean`, which is squared, or `cosine`.
        scale: multiplies the logits.
    """

    def __init__(
        self,
        encoder: Any,
        distance: Literal["euclidean", "cosine"] = "euclidean",
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder)
        l2l = require("learn2learn", "learn2learn")
        self.classifier, self.scale = l2l.nn.PrototypicalClassifier(distance=distance), scale

    def forward(self, episode: Episode) -> Outcome:
        embeddings = self.encoder(episode.texts)
        support, queries = episode.split(embeddings)
        self.classifier.fit_(support.flatten(0, 1), episode.support_labels)
        return Outcome.of(episode, self.scale * self.classifier(queries), embeddings)
