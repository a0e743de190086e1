"""The topics in which traffic has drifted: groups that no class covers, and that have grown."""

from typing import Any, NamedTuple

import numpy as np

from metacl.labelling.groups.discovery import SAMPLE_SIZE, find_groups, known_to
from metacl.labels.values import as_texts
from metacl.prediction import Predictor
from metacl.prediction.promises import TrafficSample
from metacl.text import comparable
from metacl.traffic.drifting import calibration_traffic

_TYPICAL_TEXTS = 3
# In standard errors. A group that has not grown passes one time in twenty, or a little more.
_LEAST_GROWTH = 1.64
_SCORE_QUANTILE = 0.9


class Topic(NamedTuple):
    """A group's `name`, its `share` of the traffic, and a few `typical` texts."""

    name: str
    share: float
    typical: list[str]


def new_topics(model: Predictor, texts: Any) -> list[Topic]:
    """The groups of `discover` that have grown since `calibrate`, the clearest growth first.

    Call it once `drift` has found that these texts differ. It reads a random sample of them.
    """
    before = calibration_traffic(model)
    texts = [text for text in as_texts(texts) if text.strip()]
    if not texts:
        return []
    sample = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))[:SAMPLE_SIZE]]
    prediction = model.classify(sample)
    now, keys = TrafficSample.of(prediction), list(map(comparable, sample))
    # Copies of a text count towards a topic's share, but they do not shape the groups.
    distinct = list(dict(zip(keys, sample, strict=True)).values())
    vectors = dict(zip(sample, prediction.embeddings, strict=True))
    groups = find_groups(
        distinct,
        lambda some: np.stack([vectors[text] for text in some]),
        known_to(model, distinct),
    )

    found = []
    for name, rows in groups:
        own = {comparable(distinct[row]) for row in rows}
        is_member = np.array([key in own for key in keys])
        typical = [distinct[row] for row in rows[:_TYPICAL_TEXTS]]
        found.append(
            (_growth(before, now, is_member), Topic(name, float(is_member.mean()), typical))
        )
    return [topic for growth, topic in sorted(found, reverse=True) if growth > _LEAST_GROWTH]


def _growth(before: TrafficSample, now: TrafficSample, is_member: np.ndarray) -> float:
    """By how many standard errors answers like those to a group's rows have become more common.

    The model keeps no embedding of its earlier traffic, so only the answers can be compared. One
    is like the group's if it names the same classes, and fits them as badly.
    """
    ways = 1 + max(before.outcomes.max(), now.outcomes.max())
    weights = np.bincount(now.outcomes[is_member], minlength=ways)
    highest = np.quantile(now.best_scores[is_member], _SCORE_QUANTILE)
    old, new = (weights[each.outcomes] * (each.best_scores <= highest) for each in (before, now))
    error = np.concatenate([old, new]).std() * np.sqrt(1 / len(old) + 1 / len(new))
    return float((new.mean() - old.mean()) / max(error, 1e-9))
