"""Fitting the probability that no class fits.

A logistic regression takes a text's similarity to the examples, and the examples' similarity to
each other. Its weights were learned across many tasks, by holding classes out of each, so a fit
needs no example of "none". `python -m benchmarks.jobs.learn_none` learns them again.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.labels import LabelSpace
from metacl.learners.blend.gate import Part
from metacl.numerics import class_sums, log_odds, sigmoid, unit_length
from metacl.prediction import Examples
from metacl.prediction.heads.none_head import Familiarity, NoneHead
from metacl.prediction.named_arrays import arrays_of
from metacl.storage import read_json

WEIGHTS = Path(__file__).parents[2] / "starts" / "none.json"
COSINES = "example", "prototype", "mean prototype", "background", "none example"
# The first encoder was trained on sentence similarity, so it is best at spotting unrelated texts.
_FIRST_PART_SHARE = 2 / 3
# The weights were learned on tasks with this share of none. Most real traffic has far less.
SHARE_IN_TRAINING, USUAL_SHARE = 0.4, 0.1
# A text of no class that lies near one gets too low a probability. Further rounds would compound
# that, and drive the share towards 0. This was chosen on the development sets.
_SHARE_ROUNDS, _USUAL_COUNTS_AS_ROWS = 3, 20
# Where real texts are unlike the examples, all get too high a probability, though few get one this
# high. So there are taken to be at most twice as many texts of no class as such clear ones.
_CLEAR_CHANCE, _MOST_PER_CLEAR_TEXT = 0.9, 2
_MOST_ROWS, _MOST_MEASURED_ROWS, _MOST_SHOTS = 4000, 1000, 32


@cache
def background_texts() -> list[str]:
    """Model-written everyday sentences, each on a different subject."""
    return WEIGHTS.with_name("background.txt").read_text(encoding="utf-8").splitlines()


def fit_none_head(task: EmbeddedTask) -> NoneHead:
    background = task.embedder.embed(background_texts()).vectors
    familiarity, facts = describe(
        task.label_space, task.examples, task.label_texts, background, task.parts, task.is_tuned
    )
    has_none_examples = familiarity.none_examples is not None
    learned = read_json(WEIGHTS)["with examples" if has_none_examples else "without examples"]
    head = NoneHead(
        **arrays_of(familiarity),
        weights=np.array([learned[name] for name in COSINES]),
        bias=np.array(sum(learned[name] * value for name, value in facts.items())),
    )
    share = task.settings.get("none_share")
    if share is None:
        texts = task.unlabelled.embeddings if task.unlabelled else background[:0]
        share = estimated_none_share(head.chances(texts))
    return head.shifted(log_odds(share) - log_odds(SHARE_IN_TRAINING))


def estimated_none_share(chances: np.ndarray) -> float:
    """The share of none among some texts, by expectation-maximisation (Saerens et al., 2002).

    Args:
        chances: [N] their probabilities of none, under the share in training. With few of them,
            the result stays near `USUAL_SHARE`.
    """
    log_ratios = log_odds(chances) - log_odds(SHARE_IN_TRAINING)

    def share_of(count: float) -> float:
        usual = _USUAL_COUNTS_AS_ROWS
        return float(count + usual * USUAL_SHARE) / (len(chances) + usual)

    share = SHARE_IN_TRAINING
    for _ in range(_SHARE_ROUNDS):
        share = share_of(sigmoid(log_ratios + log_odds(share)).sum())
    return min(share, share_of(_MOST_PER_CLEAR_TEXT * (chances > _CLEAR_CHANCE).sum()))


def describe(
    label_space: LabelSpace,
    examples: Examples,
    label_texts: Examples,
    background: np.ndarray,
    parts: Sequence[Part],
    is_tuned: bool,
) -> tuple[Familiarity, dict[str, float]]:
    """The `Familiarity` that gives a text's cosines, and the task statistics that set the bias.

    `background` [B, D] are the embeddings of `background_texts`.
    """
    columns = np.zeros((background.shape[1], len(parts)), dtype=np.float32)
    for number, part in enumerate(parts):
        columns[part.columns, number] = 1
    shares = np.full(len(parts), (1 - _FIRST_PART_SHARE) / max(1, len(parts) - 1), dtype=np.float32)
    shares[0] = _FIRST_PART_SHARE if len(parts) > 1 else 1
    space = Familiarity(background.mean(0), columns, np.sqrt(shares), *[background] * 3)

    distinct = examples.take(examples.distinct_rows)
    rows, ways = distinct.extended(label_texts), len(label_space)
    points = space.points(rows.embeddings)
    labels = label_space.columns(map(label_space.answer, rows.labels))
    given, points, labels = points[labels == ways], points[labels < ways], labels[labels < ways]
    count = len(points) - len(label_texts)
    sums = class_sums(points, labels, ways)
    familiarity = replace(
        space,
        examples=_at_most(points, _MOST_ROWS),
        prototypes=unit_length(sums),
        background=space.points(background),
        none_examples=_at_most(given, _MOST_ROWS) if len(given) else None,
    )
    measured = _at_most(np.arange(count or len(points)), _MOST_MEASURED_ROWS)
    sample, own = points[measured], labels[measured]
    to_prototypes = sample @ familiarity.prototypes.T
    is_own = own[:, None] == np.arange(ways)
    # A row is left out of its own class's prototype, as a new text would be.
    to_own = (sample * unit_length(sums[own] - sample)).sum(1)
    has_others = np.bincount(labels, minlength=ways)[own] > 1
    facts = {
        "bias": 1.0,
        "own prototype": _mean(to_own[has_others]),
        "no own prototype": float(not has_others.any()),
        "other prototype": _mean(np.where(is_own, 0, to_prototypes).max(1)),
        "all prototypes": _mean(to_prototypes[~is_own]),
        "to background": _mean((sample @ familiarity.background.T).max(1)),
        "to none examples": _mean((sample @ given.T).max(1)) if len(given) else 0.0,
        "log shots": math.log1p(min(count / ways, _MOST_SHOTS)),
        "no shots": float(not count),
        "tuned": float(is_tuned),
    }
    return familiarity, facts


def _at_most(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: math.ceil(len(rows) / most)]


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else 0.0
