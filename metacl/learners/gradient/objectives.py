"""An episode as an inner loop sees it: where it starts, its gradients, and the queries' answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.encoders import GloveCNN
from metacl.episodes import Episode
from metacl.learners.gradient.checkpointing import refusing_checkpoints
from metacl.learners.learner import Outcome
from metacl.rates.functional import call_with

Weights = list[Tensor]
# None stands for a gradient that is known to be zero.
Gradients = list[Tensor | None]
# The support's embeddings [C * K, D] and C -> the head's weight [C, D] and bias [C].
MakeHead = Callable[[Tensor, int], Weights]

HEAD = "head"


class Objective(Protocol):
    """What an inner loop lowers.

    Attributes:
        names: each weight's name in its module, or `HEAD`.
        start: the weights before adaptation.
        features: [C * K, D] the support's embeddings before adaptation.
    """

    names: list[str]
    start: Weights
    features: Tensor

    def gradients(self, weights: Weights) -> tuple[Tensor, Gradients]:
        """The support's mean loss at these weights, and its gradients."""

    def outcome(self, weights: Weights) -> Outcome:
        """The answer to the queries at these weights."""


def zero_head(support: Tensor, ways: int) -> Weights:
    """A head that favours no class, and so fits any number and order of classes."""
    return [support.new_zeros(ways, support.shape[1]), support.new_zeros(ways)]


def prototype_head(support: Tensor, ways: int) -> Weights:
    """The weight 2c and the bias -|c|^2, which classify as the prototypes c do."""
    prototypes = support.unflatten(0, (ways, -1)).mean(1)
    return [2 * prototypes, -prototypes.square().sum(1)]


class LinearHeadObjective:
    """The cross-entropy of an encoder under a linear head, whose weight and bias come last.

    Args:
        adapts: which of the encoder's weights: `none`, `all`, or the `used` ones, which leaves out
            the vectors of words that the episode lacks.
    """

    def __init__(
        self,
        encoder: nn.Module,
        episode: Episode,
        make_head: MakeHead,
        scale: float,
        adapts: Literal["none", "used", "all"],
        second_order: bool,
    ) -> None:
        self._encoder, self._episode, self._scale = encoder, episode, scale
        self._second_order, self._make_head = second_order, make_head
        named = {} if adapts == "none" else _trainable(encoder)
        inputs: list[Any] = [episode.support, episode.queries]
        if adapts == "used" and isinstance(encoder, GloveCNN):
            named, inputs = encoder.with_used_words(named, inputs)
        self._support, self._queries = inputs
        self.names = [*named, HEAD, HEAD]
        self.features = self._embed([*named.values()], self._support)
        self.start = [*named.values(), *make_head(self.features, episode.ways)]

    def gradients(self, weights: Weights) -> tuple[Tensor, Gradients]:
        body, head = weights[:-2], weights[-2:]
        has_moved = any(now is not then for now, then in zip(body, self.start, strict=False))
        embeddings = self._embed(body, self._support) if has_moved else self.features
        # Differentiate in two stages, so that the inner gradient does not reach the encoder
        # through the head's own history. The outer gradient still does.
        grad = partial(torch.autograd.grad, create_graph=self._second_order, materialize_grads=True)
        inputs = [part.view_as(part).requires_grad_() for part in (embeddings, *head)]
        loss = F.cross_entropy(self._scale * F.linear(*inputs), self._episode.support_labels)
        by_embedding, *by_head = grad(loss, inputs)
        is_head_zero = self._make_head is zero_head and head[0] is self.start[-2]
        if not body or is_head_zero:
            return loss, [*(None for _ in body), *by_head]
        with refusing_checkpoints(self._encoder, self.features):
            keep = self._second_order or not has_moved
            return loss, [*grad(embeddings, body, by_embedding, retain_graph=keep), *by_head]

    def outcome(self, weights: Weights) -> Outcome:
        embeddings = self._embed(weights[:-2], self._queries)
        logits = self._scale * F.linear(embeddings, *weights[-2:])
        return Outcome.of(self._episode, logits, torch.cat([self.features, embeddings]))

    def _embed(self, body: Weights, inputs: Any) -> Tensor:
        return call_with(self._encoder, dict(zip(self.names, body, strict=False)), inputs)


class LearnerObjective:
    """A learner's own loss when it is asked about its support, as in MetaCLSLR's equation 9."""

    def __init__(self, learner: nn.Module, episode: Episode, second_order: bool) -> None:
        self._learner, self._episode, self._second_order = learner, episode, second_order
        named = _trainable(learner)
        self.names = list(named)
        self.start: Weights = list(named.values())
        size = len(episode.support)
        self._on_support = replace(
            episode,
            texts=2 * episode.support,
            labels=episode.support_labels.repeat(2),
            rows=np.tile(episode.rows[:size], 2),
            none_queries=0,
        )
        self._first = learner(self._on_support)
        self.features = self._first.embeddings[:size]

    def gradients(self, weights: Weights) -> tuple[Tensor, Gradients]:
        outcome = self._first if weights is self.start else self._run(weights, self._on_support)
        loss = outcome.loss / len(self.features)
        with refusing_checkpoints(self._learner.get_submodule("encoder"), outcome.embeddings):
            found = torch.autograd.grad(
                loss, weights, create_graph=self._second_order, allow_unused=True
            )
        return loss, list(found)

    def outcome(self, weights: Weights) -> Outcome:
        return self._run(weights, self._episode)

    def _run(self, weights: Weights, episode: Episode) -> Outcome:
        return call_with(self._learner, dict(zip(self.names, weights, strict=True)), episode)


def _trainable(module: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
