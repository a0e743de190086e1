"""The contract test that every learner must pass, including a user's own."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import nn

from metacl.data import Corpus
from metacl.encoders.base import evaluating
from metacl.episodes import Batch, Episode, EpisodeSampler, Stage
from metacl.learners.base import Outcome
from metacl.rates.groups import layer_groups


def check_learner(
    build: Callable[[], nn.Module], corpus: Corpus, shots: int = 2, none_rate: float = 0.0
) -> None:
    """Raise `AssertionError`, naming the broken rule, unless `build()` makes a proper learner.

    `corpus` needs 3 classes of `shots + 2` texts. With a `none_rate`, the episodes also have
    queries that belong to none of their classes, which takes a fourth class.
    """
    learner = build()
    sampler = EpisodeSampler(corpus, shots, queries=2, none_rate=none_rate)
    _expect(bool(layer_groups(learner)), "have trainable parameters")
    for ways in (2, 3):
        (episode,) = sampler.draw(Stage(ways), 1)
        learner.zero_grad()
        _expect((problem := none_problem(learner, episode)) is None, str(problem))
        outcome = learner(episode)
        problem = outcome_problem(outcome, episode)
        _expect(problem is None, str(problem))
        _expect(bool(outcome.loss.isfinite()), "give a finite loss")
        outcome.loss.backward()
        gradients = [w.grad.to_dense() for w in learner.parameters() if w.grad is not None]
        _expect(all(g.isfinite().all() for g in gradients), "give finite gradients")
        _expect(any(g.any() for g in gradients), "give a gradient that is not all zero")

    weights = {name: value.clone() for name, value in learner.state_dict().items()}
    labels = episode.labels.clone()
    labels[ways * shots : episode.known] = (labels[ways * shots : episode.known] + 1) % ways
    twin = build()
    twin.load_state_dict(weights)
    with evaluating(learner), evaluating(twin):
        logits = learner(episode).logits
        same = {
            "give the same logits twice in evaluation mode": learner(episode),
            "not read the queries' labels for its logits": learner(replace(episode, labels=labels)),
            "keep all that it has learned in its state_dict": twin(episode),
        }
        if episode.none_queries:
            labels = episode.labels.clamp(max=ways - 1)
            blind = replace(episode, labels=labels, none_queries=0)
            same['not read which queries are "none" for its logits'] = learner(blind)
    for rule, outcome in same.items():
        _expect(torch.allclose(outcome.logits, logits, atol=1e-5), rule)
    unchanged = all(value.equal(weights[name]) for name, value in learner.state_dict().items())
    _expect(unchanged, "leave its weights alone when it is tested")


def none_problem(learner: nn.Module, episode: Batch) -> str | None:
    """The broken rule if the learner fails on the target C of a "none" query; otherwise None."""
    if episode.known == len(episode.texts):
        return None
    try:
        with evaluating(learner):
            learner(episode)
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
