"""A window of SGD for R runs at once, as a function of tensors whose shapes never change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from metacl.encoders.base import Tokens
from metacl.encoders.dropout import dropout_by_key, dropout_noise
from metacl.episodes import Batch
from metacl.rates import TaskDifficulty
from metacl.rates.difficulty import scaled_ease, with_ease
from metacl.rates.functional import call_with
from metacl.rates.groups import Groups
from metacl.training.together.cuda_graph import graph_on

_WORDS = "encoder.words.weight"


class Planned(NamedTuple):
    """One run's next T steps, each on N texts of L tokens.

    Attributes:
        features: [T, N, L, F] as in `Tokens`.
        mask: [T, N, L] as in `Tokens`.
        labels: [T, N]
        keys: [T] the seeds of the dropout.
        rates: [T, groups] before the task coefficient.
        scaled: whether the run has a task coefficient.
        class_factor: that of its `TaskDifficulty`, as are `beta`, `extremes` and `tasks`.
    """

    features: Tensor
    mask: Tensor
    labels: Tensor
    keys: Tensor
    rates: Tensor
    scaled: Tensor
    class_factor: Tensor
    beta: Tensor
    extremes: Tensor
    tasks: Tensor


class Trained(NamedTuple):
    """What those steps gave.

    Attributes:
        figures: [T, 3] the loss, the accuracy and the task coefficient.
        slopes: [T, groups] see `hypergradients.slopes`.
        embeddings: [N, D] the last step's.
        extremes: the new state of the `TaskDifficulty`, with `tasks`.
    """

    figures: Tensor
    slopes: Tensor
    embeddings: Tensor
    extremes: Tensor
    tasks: Tensor


class Stack:
    """Learners of one architecture on a GloVe-CNN, which `torch.func.vmap` computes as one.

    Each learner's weights become views of the stacked ones, so it can still be validated, saved
    and restored by itself.

    Args:
        groups: the first learner's layer groups.
        episode: one with the ways, shots and queries of all that will be trained on.
    """

    def __init__(self, learners: Sequence[nn.Module], groups: Groups, episode: Batch) -> None:
        self._learner, self._episode = learners[0], episode
        self._weights = _stack_weights(learners)
        names = {weight: name for name, weight in self._learner.named_parameters()}
        self._group_of = {
            names[weight]: number
            for number, weights in enumerate(groups.values())
            for weight in weights
        }
        device = self._weights[_WORDS].device
        self._noise, self._difficulty = dropout_noise(device), TaskDifficulty()
        self._graph = graph_on(device)

    def train(self, planned: Sequence[Planned]) -> list[Trained]:
        """Update each learner by its plan."""
        inputs = [torch.stack(parts) for parts in zip(*planned, strict=True)]
        results = self._graph.run(self._window, inputs) if self._graph else self._window(*inputs)
        return [Trained(*parts) for parts in zip(*results, strict=True)]

    def _window(self, *tensors: Tensor) -> Trained:
        """The inputs and outputs have a leading axis of runs."""
        plan = Planned(*tensors)
        word_rows = self._word_rows(plan.features)
        start = {name: each.clone() for name, each in _at_rows(self._weights, word_rows).items()}
        extremes, tasks, figures, slopes = plan.extremes, plan.tasks, [], []
        for step in range(plan.keys.shape[1]):
            rows, rates = word_rows[:, step], plan.rates[:, step]
            task = (each[:, step] for each in (plan.features, plan.mask, plan.labels, plan.keys))
            used = _at_rows(self._weights, rows)
            trained = [used[name].requires_grad_() for name in self._group_of]
            loss, accuracy, ease, embeddings = torch.vmap(self._forward)(used, *task)
            # The runs share no weight, so the sum's gradient is each run's own.
            gradients = torch.autograd.grad(loss.sum(), trained)
            with torch.no_grad():
                ease = ease / plan.class_factor
                extremes, tasks = torch.vmap(with_ease)(ease, extremes, tasks)
                coefficient = torch.vmap(scaled_ease)(ease, extremes, tasks, plan.beta)
                coefficient = coefficient.where(plan.scaled, 1.0)
                figures.append(torch.stack([loss, accuracy, coefficient], 1))
                by_name = dict(zip(self._group_of, gradients, strict=True))
                before = start | {_WORDS: start[_WORDS][:, step]}
                slopes.append(self._slopes(by_name, used, before, rates))
                self._update(by_name, rows, rates * coefficient[:, None])
        return Trained(torch.stack(figures, 1), torch.stack(slopes, 1), embeddings, extremes, tasks)

    def _word_rows(self, features: Tensor) -> Tensor:
        """[R, T, N * L] each token's row, in the runs' tables of words laid end to end."""
        runs, size, _ = self._weights[_WORDS].shape
        firsts = torch.arange(runs, device=features.device) * size
        return features[..., 0].flatten(2) + firsts[:, None, None]

    def _forward(
        self,
        weights: dict[str, Tensor],
        features: Tensor,
        mask: Tensor,
        labels: Tensor,
        key: Tensor,
    ) -> tuple[Tensor, ...]:
        """One run's step. Its table of words has a row for each token, in order."""
        places = torch.arange(mask.numel(), device=mask.device).view(*mask.shape, 1)
        tokens: Any = Tokens(torch.cat([places, features[..., 1:]], -1), mask)
        # The encoder takes tokens for texts. Only "none" queries would need the texts' number.
        episode = replace(self._episode, texts=tokens, labels=labels)
        with dropout_by_key(self._learner, self._noise, key):
            loss, logits, embeddings = call_with(self._learner, weights, episode)
        ease = self._difficulty.ease(embeddings, labels, episode.ways)
        return loss, episode.accuracy(logits), ease, embeddings.detach()

    def _slopes(
        self,
        gradients: dict[str, Tensor],
        now: dict[str, Tensor],
        start: dict[str, Tensor],
        like: Tensor,
    ) -> Tensor:
        """[R, groups]"""
        slopes = torch.zeros_like(like)
        for name, gradient in gradients.items():
            products = gradient * (now[name] - start[name])
            slopes[:, self._group_of[name]].add_(products.flatten(1).sum(1))
        return slopes

    def _update(self, gradients: dict[str, Tensor], rows: Tensor, rates: Tensor) -> None:
        for name, gradient in gradients.items():
            change = gradient.flatten(1) * -rates[:, self._group_of[name], None]
            weights = self._weights[name]
            if name == _WORDS:
                weights.flatten(0, 1).index_add_(0, rows.flatten(), change.view(rows.numel(), -1))
            else:
                weights.add_(change.view_as(weights))


def _stack_weights(learners: Sequence[nn.Module]) -> dict[str, Tensor]:
    stacked = {}
    for name, _ in learners[0].named_parameters():
        weights = [learner.get_parameter(name) for learner in learners]
        stacked[name] = torch.stack([weight.detach() for weight in weights])
        for weight, view in zip(weights, stacked[name], strict=True):
            weight.data = view
    return stacked


def _at_rows(weights: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
    """The weights with only these rows [R, ...] of the words, which is far less than a table."""
    return {
        name: weight.flatten(0, 1)[rows] if name == _WORDS else weight.detach()
        for name, weight in weights.items()
    }
