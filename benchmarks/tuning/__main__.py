"""Words on the command line select results. The embeddings are kept in runs/tuning."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from benchmarks.common import score_once
from benchmarks.tuning import inner
from benchmarks.tuning.factors import learned_factors, scored
from benchmarks.tuning.tasks import SIZES, held_out_trials, splits, validation_trials
from benchmarks.tuning.trials import KEPT, Embeddings, Trial, minilm
from metacl import InnerRates
from metacl.classifier.heads.after_tuning import after_tuning, favouring_prototypes
from metacl.classifier.presets import FEWEST_ROWS_TO_TUNE
from metacl.encoders.checkpoints import load_tensors, save_tensors


def frozen(trial: Trial) -> float:
    blend, queries = trial.blend(trial.untuned)
    return trial.accuracy(blend.head.scores(queries))


def by_default_head(trial: Trial, tuned: Embeddings) -> float:
    blend, queries = trial.blend(tuned)
    return trial.accuracy(after_tuning(blend, minilm().size).head.scores(queries))


def at_rate(factor: float, trial: Trial) -> float:
    return by_default_head(trial, trial.tuned(factor))


def regressing_on_all(trial: Trial) -> float:
    blend, queries = trial.blend(trial.tuned())
    return trial.accuracy(favouring_prototypes(blend).head.scores(queries))


@cache
def inner_rates() -> InnerRates:
    path, rates = KEPT / "inner-rates.safetensors", inner.new_rates().eval()
    if not path.exists():
        save_tensors(path, {}, inner.meta_trained(splits().train.tasks).state_dict())
    rates.load_state_dict(load_tensors(path)[1])
    return rates


def at_inner_rates(trial: Trial) -> float:
    rates = inner_rates()
    return by_default_head(trial, trial.kept("inner", lambda: inner.Tuning(trial, rates).encoder))


def factors() -> dict[str, Any]:
    trials = [trial for size in SIZES.values() for trial in validation_trials(size)]
    large = [scored(trial) for trial in trials if len(trial.examples) >= FEWEST_ROWS_TO_TUNE]
    return {"trials": len(large), "factors": [round(f, 2) for f in learned_factors(large).tolist()]}


def accuracies(score: Callable[[Trial], float], trials: Any, size: str) -> dict[str, float]:
    return {trial.name: score(trial) for trial in trials(SIZES[size])}


HEADS = {"frozen": frozen, "default": partial(at_rate, 1), "all columns": regressing_on_all}
RATES = {"a third": partial(at_rate, 1 / 3), "thrice": partial(at_rate, 3), "inner": at_inner_rates}
RATES_TRIED_AT = ("24 a class", "64 a class", "10 of many classes")
HELD_OUT_SIZES = ("24 a class", "64 a class")

if __name__ == "__main__":
    torch.set_num_threads(1)
    score_once("tuning", "factors", factors)
    for size in SIZES:
        for name, score in (HEADS | RATES if size in RATES_TRIED_AT else HEADS).items():
            key = f"validation/{size}/{name}"
            score_once("tuning", key, accuracies, score, validation_trials, size)
    for size in HELD_OUT_SIZES:
        for name, score in HEADS.items():
            key = f"held-out/{size}/{name}"
            score_once("tuning", key, accuracies, score, held_out_trials, size)
