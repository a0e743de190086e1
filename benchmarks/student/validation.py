"""Scoring a frozen encoder under the head of `fit`, on the sets that settings are chosen on."""

from functools import cache, partial
from statistics import fmean
from typing import Any

import numpy as np
import torch

from benchmarks.general.sets import DRAWS, suite
from metacl import load_config
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.data.tasks import Task, balanced_sample
from metacl.encoders import FrozenEncoder
from metacl.learners import GatedBlend
from metacl.training.builders.splits import build_splits

SHOTS = (0, 2, 8, 64)
TOKENS = 48  # of each text
FINE_GRAINED = 10  # a task with more classes than this tests fine distinctions
_DEVELOPMENT_SETS = ("trec", "subj", "tweet_offensive", "stackoverflow", "clinc_banking_oos")
_MOST_WAYS = 25


@cache
def validation_tasks() -> dict[str, tuple[Corpus, list[str | None]]]:
    """Each task's rows and class names. Only one of 2 or 3 classes has rows for 64 shots."""
    found = {}
    for task in whole_validation_tasks():
        corpus = task.corpus
        large = [c for c, rows in zip(corpus.classes, corpus.sizes, strict=True) if rows > 15]
        ways = min(len(large), _MOST_WAYS)
        rows = 100 * ways if ways <= 3 else max(140, 14 * ways)
        kept = balanced_sample(corpus.only(large[:ways]), rows)
        found[task.name] = kept, [corpus.descriptions.get(label) for label in kept.classes]
    return found


@cache
def whole_validation_tasks() -> list[Task]:
    """Those of the validation sources, and the development sets."""
    tasks = list(build_splits(load_config("general/student").data, 0).validation.tasks)
    for name in _DEVELOPMENT_SETS:
        corpus = suite(name, "train")
        names = {label: label.replace("_", " ") for label in corpus.classes}
        tasks.append(Task(name, Corpus(corpus.texts, corpus.labels, names), name))
    return tasks


@torch.no_grad()
def on_validation(encoder: Any) -> dict[str, Any]:
    """{task: its number of classes, and {shots: the mean accuracy over the draws}}."""
    learner = GatedBlend(FrozenEncoder(encoder)).eval()
    learner.gate = Start.open("general").gate
    learner.embed([text for corpus, _ in validation_tasks().values() for text in corpus.texts])
    results = {}
    for name, (corpus, names) in validation_tasks().items():
        embeddings, described = learner.embed(corpus.texts), learner.describe(names)
        score = partial(_accuracy, learner, embeddings, corpus.class_ids, described)
        accuracy = {
            str(shots): round(fmean(score(shots, draw) for draw in DRAWS), 4)
            for shots in SHOTS
            if shots < corpus.sizes.min() and (shots or all(names))
        }
        results[name] = {"ways": len(corpus.classes), "accuracy": accuracy}
    return results


def _accuracy(
    learner: GatedBlend, embeddings: Any, labels: np.ndarray, described: Any, shots: int, draw: int
) -> float:
    shuffled = np.random.default_rng(draw).permutation(len(labels))
    support = [shuffled[labels[shuffled] == label][:shots] for label in range(labels.max() + 1)]
    queries = np.setdiff1d(shuffled, np.concatenate(support))
    examples = [embeddings[rows] for rows in support]
    guesses = learner.score_unequal(examples, embeddings[queries], described).argmax(1).numpy()
    return float((guesses == labels[queries]).mean())
