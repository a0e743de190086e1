"""The contract test that every learner must pass, including a user's own."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.encoders.base import evaluating
from metacl.episodes import Batch, Episode, EpisodeSampler, Stage
from metacl.learners.autograd import with_gradients_if_needed
from metacl.learners.learner import MetricLearner, Outcome
from metacl.learners.scoring import episode_logits
from metacl.learners.support import condition
from metacl.rates.functional import differentiable
from metacl.rates.groups import layer_groups

# Another order or batch changes the rounding. Logits may differ by this share of the largest one.
_ROUNDING = 1e-3

# A rule, a way to compute an episode's logits, and the logits that it must give.
Comparison = tuple[str, Callable[[], Tensor], Tensor]
Logits = Callable[[Episode], Tensor]


def check_learner(
    build: Callable[[], nn.Module], corpus: Any, shots: int = 2, none_rate: float = 0.0
) -> None:
    """Raise `AssertionError`, naming the broken rule, unless `build()` makes a proper learner.

    A query's logits may depend on the other queries, as a transductive learner's do, but not on
    their order or their labels.

    Args:
        build: makes a new, untrained learner each time that it is called.
        corpus: a `Corpus` or any labelled data set, with 3 classes of `shots + 2` texts.
        shots: the examples of each class in the episodes.
        none_rate: also give queries that belong to none of the classes, which takes a fourth class.
    """
    learner = build()
    _expect(bool(layer_groups(learner)), "have trainable parameters")
    device = next(learner.parameters()).device
    sampler = EpisodeSampler(corpus, shots, queries=2, none_rate=none_rate)
    for ways in (2, 3):
        _check_training(learner, sampler.draw(Stage(ways), 1)[0].to(device))

    weights = copy.deepcopy(learner.state_dict())
    twin = build()
    twin.load_state_dict(weights)
    # The rounding of bf16 would hide real differences.
    for module in (*learner.modules(), *twin.modules()):
        if getattr(module, "precision", None) in ("auto", "bf16"):
            module.precision = "fp32"  # type: ignore[assignment]
    episodes = [episode.to(device) for episode in sampler.draw(Stage(3), 2)]
    with evaluating(learner), evaluating(twin):
        for rule, compute, expected in _comparisons(learner, twin, episodes):
            try:
                found = compute()
            except (IndexError, RuntimeError) as error:
                raise AssertionError(f"a learner must {rule} ({error})") from error
            _expect(_agree(found, expected), rule)

    for name, value in learner.state_dict().items():
        is_same = not isinstance(value, Tensor) or value.equal(weights[name])
        _expect(is_same, "leave its weights alone when it is tested")


def _check_training(learner: nn.Module, episode: Episode) -> None:
    learner.zero_grad()
    if problem := none_problem(learner, episode):
        raise AssertionError(f"a learner must {problem}")
    outcome = learner(episode)
    if problem := outcome_problem(outcome, episode):
        raise AssertionError(f"a learner must {problem}")
    _expect(bool(outcome.loss.isfinite()), "give a finite loss")
    _expect(outcome.loss.requires_grad, "give a loss that has a gradient")
    outcome.loss.backward()
    gradients = [w.grad.to_dense() for w in learner.parameters() if w.grad is not None]
    _expect(all(g.isfinite().all() for g in gradients), "give finite gradients")
    _expect(any(g.any() for g in gradients), "give a gradient that is not all zero")


def _comparisons(
    learner: nn.Module, twin: nn.Module, episodes: list[Episode]
) -> Iterator[Comparison]:
    logits, episode = _logits_of(learner), episodes[0]
    expected = logits(episode)
    yield "give the same logits twice in evaluation mode", lambda: logits(episode), expected
    rule = "give the same logits without gradients, as in a test, as with them"
    yield rule, lambda: differentiable()(logits)(episode), expected
    rule = "keep all that it has learned in its state_dict"
    yield rule, lambda: _logits_of(twin)(episode), expected
    yield from _without_answers(logits, episode, expected)
    yield from _in_other_orders(learner, logits, episode, expected)

    rule = "give the same logits in a test, which calls `score` if it has one, as in `forward`"
    both = torch.stack([expected, logits(episodes[1])])
    yield rule, lambda: torch.cat(list(episode_logits(learner, episodes))), both
    rule = "give the same logits from `condition` or `score_unequal` as from `forward`"
    yield rule, lambda: _conditioned(learner, episode, episode.ways), expected
    if isinstance(learner, MetricLearner) and learner.scores_classes_apart:
        rule = "score a class by itself alone, if it sets scores_classes_apart"
        yield rule, lambda: _conditioned(learner, episode, 2), expected[:, :2]


def _without_answers(logits: Logits, episode: Episode, expected: Tensor) -> Iterator[Comparison]:
    """The episode, with each thing changed from which a query's class could be read."""
    labels = episode.labels.clone()
    labels[len(episode.support) : episode.known] = 0
    rule = "not read the queries' labels for its logits"
    yield rule, lambda: logits(replace(episode, labels=labels)), expected
    rule = 'not read which queries are "none" for its logits'
    yield rule, lambda: logits(_with_none_hidden(episode)), expected
    rule = "not look the queries up in the corpus"
    classes = Corpus.of_classes(episode.corpus.classes, episode.corpus.descriptions)
    yield rule, lambda: logits(replace(episode, corpus=classes, rows=0 * episode.rows)), expected


def _in_other_orders(
    learner: nn.Module, logits: Logits, episode: Episode, expected: Tensor
) -> Iterator[Comparison]:
    episode = _with_none_hidden(episode)
    support, queries = np.split(np.arange(len(episode.texts)), [len(episode.support)])
    # A turn by one place moves every query. No pattern of answers survives it but a constant one.
    turned = _reordered(episode, np.concatenate([support, np.roll(queries, 1)]))
    yield "answer a query alike at any position", lambda: logits(turned), expected.roll(1, 0)
    if getattr(learner, "has_fixed_head", False):
        return
    moved = _reordered(episode, np.concatenate([np.roll(support, episode.shots), queries]))
    moved.labels, moved.class_ids = (moved.labels + 1) % moved.ways, np.roll(moved.class_ids, 1)
    rule = "score a class alike at any position, unless it sets has_fixed_head = True"
    yield rule, lambda: logits(moved), expected.roll(1, 1)


def _with_none_hidden(episode: Episode) -> Episode:
    return replace(episode, labels=episode.labels.clamp(max=episode.ways - 1), none_queries=0)


def _reordered(episode: Episode, order: np.ndarray) -> Episode:
    texts = [episode.texts[place] for place in order]
    return replace(episode, texts=texts, labels=episode.labels[order], rows=episode.rows[order])


def _conditioned(learner: nn.Module, episode: Episode, ways: int) -> Tensor:
    """The logits [Q, ways] of a prediction whose support is the first `ways` classes."""
    classes, descriptions = episode.classes[:ways], episode.corpus.descriptions
    labels = [label for label in classes for _ in range(episode.shots)]
    support = Corpus(episode.support[: len(labels)], labels, descriptions)
    return condition(learner, support or Corpus.of_classes(classes, descriptions))(episode.queries)


def _logits_of(learner: nn.Module) -> Logits:
    forward = with_gradients_if_needed(learner)
    return lambda episode: forward(episode).logits.detach()


def _agree(found: Tensor, expected: Tensor) -> bool:
    tolerance = _ROUNDING * float(expected.nan_to_num(0, 0, 0).abs().max())
    return found.shape == expected.shape and found.to(expected).allclose(expected, atol=tolerance)


def none_problem(learner: nn.Module, episode: Batch) -> str | None:
    """The broken rule if the learner fails on the target C of a "none" query; otherwise None."""
    if episode.known == len(episode.texts):
        return None
    try:
        with evaluating(learner):
            with_gradients_if_needed(learner)(episode)
    except (IndexError, RuntimeError) as error:
        return f'take "none" queries, whose target is C, as Outcome.of does ({error})'
    return None


def outcome_problem(outcome: object, episode: Batch) -> str | None:
    """The broken rule if the outcome has the wrong type or shapes; otherwise None."""
    if not isinstance(outcome, Outcome):
        return f"return an Outcome(loss, logits, embeddings), not {type(outcome).__name__}"
    if outcome.loss.ndim:
        return f"give a scalar loss, not one of shape {list(outcome.loss.shape)}"
    if outcome.logits.ndim != 2 or len(outcome.logits) != len(episode.targets):
        return f"give one row of logits for each query, not {list(outcome.logits.shape)}"
    if isinstance(episode, Episode) and outcome.logits.shape[1] != episode.ways:
        return f"give one logit for each class, not {list(outcome.logits.shape)}"
    if outcome.embeddings.ndim != 2 or len(outcome.embeddings) != len(episode.texts):
        return f"give one embedding for each text, not {list(outcome.embeddings.shape)}"
    return None


def _expect(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(f"a learner must {rule}")
