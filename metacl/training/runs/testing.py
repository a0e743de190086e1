"""Scoring a learner: on C-way K-shot episodes, or on test rows of its training classes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import stdtrit
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.encoders.base import evaluating
from metacl.episodes import Episode, EpisodeSampler, Stage
from metacl.episodes.none import most_accurate_level, query_weights, with_level
from metacl.learners import MetricLearner
from metacl.learners.support import condition

TEST_SEED = 2021
_EPISODES_PER_DRAW = 1000
_TEXTS_PER_SCORING = 4096
QUERIES_AT_A_TIME = 512


@dataclass(frozen=True)
class Score:
    """Accuracy as a fraction, half the width of its 95% interval, and the mean cross-entropy.

    `count` is the number of episodes or of rows that the interval is taken over.
    """

    accuracy: float
    ci95: float
    loss: float
    count: int

    def record(self) -> dict[str, Any]:
        """What a run's metrics keep of a validation."""
        return {"accuracy": self.accuracy, "ci95": self.ci95, "loss": self.loss}


def half_interval(values: Iterable[float]) -> float:
    """Half the width of the 95% interval of a mean, by Student's t; 0 for a single value."""
    sample = np.fromiter(values, dtype=float)
    if len(sample) < 2:
        return 0.0
    return float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / len(sample) ** 0.5)


@contextmanager
def sharing_embeddings(learner: Any) -> Iterator[None]:
    """Cache `learner.embed` by text within the block, where the weights must not change."""
    if not isinstance(learner, MetricLearner) or "embed" in vars(learner):
        yield
        return
    known: dict[str, Tensor] = {}
    embed = learner.embed

    def remembered(texts: Sequence[str]) -> Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, embed(new), strict=True))
        return torch.stack([known[text] for text in texts])

    vars(learner)["embed"] = remembered
    try:
        yield
    finally:
        del vars(learner)["embed"]


def score_episodes(
    learner: nn.Module,
    corpus: Corpus,
    ways: int,
    shots: int,
    episodes: int = 1000,
    queries: int = 5,
    seed: int = TEST_SEED,
    none_rate: float = 0.0,
    none_level: float | None = None,
) -> Score:
    """Mean accuracy over episodes that depend only on the corpus and these arguments.

    Args:
        none_rate: the share of the queries that belong to none of their episode's classes.
        none_level: a query whose best logit is under it is answered "none". By default it is tuned
            on these same episodes, which is fair only in validation.
    """
    sampler = EpisodeSampler(corpus, shots, queries, seed=seed, none_rate=none_rate)
    with evaluating(learner):
        if not none_rate:
            return _summarise(_answers(learner, sampler, ways, episodes))
        logits, targets = _joined(_answers(learner, sampler, ways, episodes))
    if none_level is None:
        none_level = most_accurate_level(logits.flatten(0, 1), targets.flatten(), none_rate)
    logits, weights = with_level(logits, none_level), query_weights(targets == ways, none_rate)
    accuracies = (weights * (logits.argmax(2) == targets)).sum(1)
    loss = (weights * F.cross_entropy(logits.mT, targets, reduction="none")).sum(1).mean()
    return Score(
        float(accuracies.mean()), half_interval(accuracies.tolist()), float(loss), episodes
    )


def choose_none_level(
    learner: nn.Module,
    corpus: Corpus,
    ways: int,
    shots: int,
    episodes: int,
    queries: int,
    none_rate: float,
) -> float:
    """The "none" threshold that is most accurate on this corpus's episodes."""
    sampler = EpisodeSampler(corpus, shots, queries, seed=TEST_SEED, none_rate=none_rate)
    with evaluating(learner):
        logits, targets = _joined(_answers(learner, sampler, ways, episodes))
    return most_accurate_level(logits.flatten(0, 1), targets.flatten(), none_rate)


def _answers(
    learner: nn.Module, sampler: EpisodeSampler, ways: int, episodes: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Logits [some episodes, Q, C] and their targets [some episodes, Q], until all are done."""
    sampler.check(Stage(ways), "a test episode")
    starts = range(0, episodes, _EPISODES_PER_DRAW)
    counts = [min(_EPISODES_PER_DRAW, episodes - start) for start in starts]
    if isinstance(learner, MetricLearner):
        return _embedding_once(learner, sampler, ways, counts)
    drawn = (episode for count in counts for episode in sampler.draw(Stage(ways), count))
    return ((_logits(learner, e)[None], e.targets[None]) for e in drawn)


def _joined(answers: Iterable[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    parts = [(logits.detach().float().cpu(), targets) for logits, targets in answers]
    return torch.cat([logits for logits, _ in parts]), torch.cat([targets for _, targets in parts])


def score_each(learner: nn.Module, episodes: Iterable[Episode]) -> Score:
    """Mean accuracy over these episodes, one at a time."""
    return _summarise((_logits(learner, e)[None], e.targets[None]) for e in episodes)


def _embedding_once(
    learner: MetricLearner, sampler: EpisodeSampler, ways: int, counts: list[int]
) -> Iterator[tuple[Tensor, Tensor]]:
    """Logits [episodes, Q, C] and targets [episodes, Q], embedding only texts not yet seen."""
    corpus, split = sampler.corpus, ways * sampler.shots
    described = learner.describe([corpus.descriptions.get(label) for label in corpus.classes])
    table, is_embedded = None, np.zeros(len(corpus), dtype=bool)
    for count in counts:
        class_ids, rows, labels = sampler.draw_rows(Stage(ways), count)
        new = np.flatnonzero((np.bincount(rows.ravel(), minlength=len(corpus)) > 0) & ~is_embedded)
        if len(new):
            embeddings = learner.embed([corpus.texts[row] for row in new])
            if table is None:
                table = embeddings.new_empty(len(corpus), embeddings.shape[1])
            table[new], is_embedded[new] = embeddings, True
        assert table is not None
        at = torch.from_numpy(rows).to(table.device)
        size = max(1, _TEXTS_PER_SCORING // rows.shape[1])
        for part in (slice(start, start + size) for start in range(0, count, size)):
            support = F.embedding(at[part, :split], table).unflatten(1, (ways, sampler.shots))
            queries = F.embedding(at[part, split:], table)
            words = None if described is None else described[class_ids[part]]
            yield learner.score(support, queries, words), torch.from_numpy(labels[part, split:])


def score_rows(learner: nn.Module, train: Corpus, test: Corpus) -> Score:
    """Accuracy on each test row, with all the training rows as the support."""
    column = {label: number for number, label in enumerate(train.classes)}
    targets = torch.tensor([column[label] for label in test.labels])
    parts = [slice(at, at + QUERIES_AT_A_TIME) for at in range(0, len(test), QUERIES_AT_A_TIME)]
    with evaluating(learner):
        logits = condition(learner, train)
        return _summarise((logits(test.texts[p])[:, None], targets[p, None]) for p in parts)


def _logits(learner: nn.Module, episode: Episode) -> Tensor:
    return learner(episode.to(next(learner.parameters()).device)).logits


def _summarise(answers: Iterable[tuple[Tensor, Tensor]]) -> Score:
    """From logits [units, Q, C] and targets [units, Q]; the interval is over the units."""
    accuracies, losses = [], []
    for logits, targets in answers:
        logits = logits.detach().float().cpu()
        accuracies.append((logits.argmax(2) == targets).double().mean(1))
        losses.append(F.cross_entropy(logits.mT, targets, reduction="none").mean(1))
    accuracy = torch.cat(accuracies)
    loss = float(torch.cat(losses).mean())
    return Score(float(accuracy.mean()), half_interval(accuracy.tolist()), loss, len(accuracy))
