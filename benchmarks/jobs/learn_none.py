"""Learns the weights in metacl/starts/none.json, and scores them on other sources.

An episode takes some classes of a task. Its "none" queries come from the task's other classes,
which are hard, and from other sources, which are easy.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

from benchmarks.general.frozen import CachedFit
from metacl import FewShotClassifier, load_config
from metacl.classifier.heads.familiarity import COSINES, WEIGHTS, background_texts, describe
from metacl.classifier.inputs.label_texts import embed_label_texts, label_texts
from metacl.data import Corpus
from metacl.data.tasks import balanced_sample
from metacl.encoders.pretrained import MINILM
from metacl.errors import MetaclWarning
from metacl.labels import OneLabel
from metacl.learners.blend.gate import parts_of
from metacl.numerics import unit_length
from metacl.prediction import Examples
from metacl.storage import write_json
from metacl.training.builders.splits import build_splits

TRAINING = [
    *(f"multidogo_{name}" for name in ("airline", "fastfood", "finance", "insurance", "software")),
    *("sgd_intent", "counselchat_topic", "opentriviaqa_category", "bold_profession"),
    *("task900_freebase_qa_category_classification", "medquad_question_type"),
]
VALIDATION = ["acid_insurance_part1", "acid_insurance_part3", "covidq_category", "liar_subject"]
SHARE_OF_NONE = 0.4
_ROWS_A_CLASS, _MOST_ROWS, _QUERIES, _LENGTH = 50, 800, 120, 48
_FROZEN_EPISODES, _TUNED_EPISODES = 24, 2


@dataclass
class Episode:
    """`features` [Q, F] of each query, and [Q] whether it fits no class."""

    kind: str
    features: np.ndarray
    names: list[str]
    is_none: np.ndarray


@cache
def tasks() -> dict[str, tuple[str, Corpus]]:
    splits = build_splits(load_config("general/adapter").data, 0)
    found = {}
    for task in (*splits.train.tasks, *splits.validation.tasks):
        if task.name in TRAINING + VALIDATION:
            corpus = task.corpus
            corpus = corpus.only(np.array(corpus.classes)[corpus.sizes >= 12].tolist())
            rows = min(_MOST_ROWS, _ROWS_A_CLASS * len(corpus.classes))
            found[task.name] = task.source, balanced_sample(corpus, rows)
    return found


def episodes(name: str, fit: CachedFit, rng: np.random.Generator) -> Iterator[Episode]:
    source, corpus = tasks()[name]
    group = TRAINING if name in TRAINING else VALIDATION
    far = [text for n in group if tasks()[n][0] != source for text in tasks()[n][1].texts]
    for number in range(_FROZEN_EPISODES + _TUNED_EPISODES):
        is_tuned = number >= _FROZEN_EPISODES
        most = max(3, round(0.7 * len(corpus.classes)))
        ways = most if is_tuned else int(rng.integers(2, most + 1))
        shots = int(rng.choice([5, 10, 20] if is_tuned else [0, 0, 1, 2, 5, 10, 20]))
        classes = sorted(rng.choice(corpus.classes, ways, replace=False).tolist())
        queries, rest = corpus.only(classes).draw(-(-_QUERIES // max(ways, 16)), number)
        support = _alike(rest, shots, fit, rng) if number % 2 else rest.draw(shots, number)[0]
        near = [text for text, label in corpus if label not in classes]
        others = [*rng.choice(near, 110).tolist(), *rng.choice(far, 110).tolist()]
        others = rng.permutation(list(dict.fromkeys(others))).tolist()
        names = label_texts(classes, True, {})
        if not shots and len(names) < ways:
            continue
        embed = _tuned(support, fit) if is_tuned else fit.embed
        names = embed_label_texts(names, {}, embed)
        texts = [*queries.texts, *others[:80]]
        points, background = embed(texts), embed(background_texts())
        for count in (0, int(rng.choice([3, 10, 30, 100]))) if shots else (0,):
            given = others[80:][:count]
            rows = [*support.texts, *given]
            own = [(label,) for label in support.labels] + [()] * len(given)
            examples = Examples.of(rows, own, embed(rows))
            space = OneLabel(tuple(classes), allow_none=True)
            parts = parts_of(fit.embedder.encoder)
            familiarity, facts = describe(space, examples, names, background, parts, is_tuned)
            features = np.hstack([familiarity.cosines(points), [list(facts.values())] * len(texts)])
            kind = "with examples" if count else "without examples"
            is_none = np.arange(len(texts)) >= len(queries)
            yield Episode(kind, features, [*COSINES, *facts], is_none)


def _alike(corpus: Corpus, shots: int, fit: CachedFit, rng: np.random.Generator) -> Corpus:
    """Examples that one person writes are more alike than the texts that later come."""
    points, rows = fit.embed(corpus.texts), []
    for class_id in range(len(corpus.classes)):
        own = np.flatnonzero(corpus.class_ids == class_id)
        nearest = own[np.argsort(-points[own] @ points[rng.choice(own)])][: 2 * shots]
        rows += rng.permutation(nearest)[:shots].tolist()
    return corpus.take(rows)


def _tuned(support: Corpus, fit: CachedFit):
    """Only the first encoder is fine-tuned, so the other parts come from the cache."""
    classifier = FewShotClassifier(MINILM, max_length=_LENGTH).fit(support.texts, support.labels)
    first = classifier.predictor_.embedder

    def embed(texts: list[str]) -> np.ndarray:
        own = first.embed(texts).vectors / 2**0.5
        return unit_length(np.hstack([own, fit.embed(texts)[:, first.size :]]))

    return embed


def learn(training: list[Episode]) -> dict[str, float]:
    """Each episode counts the same, with `SHARE_OF_NONE` of its weight on the none queries."""
    weights = [
        np.where(
            e.is_none, SHARE_OF_NONE / e.is_none.sum(), (1 - SHARE_OF_NONE) / (~e.is_none).sum()
        )
        for e in training
    ]
    regression = LogisticRegression(C=30, fit_intercept=False, max_iter=5000).fit(
        np.concatenate([each.features for each in training]),
        np.concatenate([each.is_none for each in training]),
        np.concatenate(weights),
    )
    return dict(zip(training[0].names, regression.coef_[0].round(3).tolist(), strict=True))


def mean_mcc(weights: dict[str, float], scored: list[Episode]) -> float:
    answers = (each.features @ np.array(list(weights.values())) > 0 for each in scored)
    return fmean(map(matthews_corrcoef, (each.is_none for each in scored), answers))


if __name__ == "__main__":
    warnings.simplefilter("ignore", MetaclWarning)
    cached, generator = CachedFit(max_length=_LENGTH), np.random.default_rng(0)
    training, validation = (
        [episode for name in group for episode in episodes(name, cached, generator)]
        for group in (TRAINING, VALIDATION)
    )
    learned = {}
    for kind in ("without examples", "with examples"):
        learned[kind] = learn([each for each in training if each.kind == kind])
        score = mean_mcc(learned[kind], [each for each in validation if each.kind == kind])
        print(f"{kind}: MCC {score:.3f} on the validation sources")
    write_json(WEIGHTS, learned)
