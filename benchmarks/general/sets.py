"""The rows that every contender is fitted and tested on."""

import gzip
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, matthews_corrcoef

from metacl import load_config
from metacl.data import Corpus
from metacl.data.tasks import balanced_sample
from metacl.training.builders.splits import build_splits

# SetFit's six sets, with the number of test rows that two cores can afford for every contender.
SIX = {
    "sst5": 800,
    "amazon_cf_en": 670,
    "cr": 753,
    "emotion": 800,
    "enron_spam": 250,
    "ag_news": 600,
}
INTENTS = ("banking77", "clinc150")
DRAWS = range(5)
_HELD_OUT_WAYS, _HELD_OUT_ROWS = 10, 200


@cache
def suite_rows(name: str, part: str) -> list[dict[str, Any]]:
    with gzip.open(Path(os.environ["METACL_DATA"], "suite", name, f"{part}.jsonl.gz")) as lines:
        return list(map(json.loads, lines))


@cache
def suite(name: str, part: str) -> Corpus:
    """The rows that have a class."""
    rows = [row for row in suite_rows(name, part) if row["label"] is not None]
    return Corpus([row["text"].strip() for row in rows], [row["label"] for row in rows])


def sample(corpus: Corpus, rows: int) -> Corpus:
    """Always the same rows."""
    return corpus.take(np.random.default_rng(0).permutation(len(corpus))[:rows])


def one_of_six(name: str, draw: int, shots: int = 8) -> tuple[Corpus, Corpus]:
    """Training rows, and test rows that are the same for every draw."""
    return suite(name, "train").draw(shots, draw)[0], sample(suite(name, "test"), SIX[name])


def score(name: str, truths: list, predictions: list) -> float:
    """Matthews' correlation for the counterfactuals, as in SetFit's paper, and else accuracy."""
    metric = matthews_corrcoef if name == "amazon_cf_en" else accuracy_score
    return round(float(metric(truths, predictions)), 4)


@cache
def held_out_tasks() -> dict[str, tuple[str, Corpus]]:
    """Each task of the start's test sources, with its source. None was used to choose anything."""
    tasks = build_splits(load_config("general/adapter").data, 0).test.tasks
    found = {}
    for task in tasks:
        corpus = task.corpus
        large = [
            label for label, rows in zip(corpus.classes, corpus.sizes, strict=True) if rows > 15
        ]
        chosen = np.random.default_rng(0).permutation(len(large))[:_HELD_OUT_WAYS]
        kept = corpus.only(large[number] for number in chosen)
        found[task.name] = task.source, balanced_sample(kept, _HELD_OUT_ROWS)
    return found
