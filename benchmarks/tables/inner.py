"""The tables of `python -m benchmarks.inner_rates`."""

from statistics import fmean

import numpy as np

from benchmarks.common import stored
from benchmarks.inner_rates.contenders import CONTENDERS, FIXED_RATES, START, STARTS
from benchmarks.inner_rates.problems import PROBLEMS
from benchmarks.inner_rates.runs import SEEDS, STUDY, accuracies, key_of
from benchmarks.tables.cells import Rows
from benchmarks.tables.results import spread
from metacl.training.results.intervals import paired_difference

LEARNED = f"learned from {START}"
# Each data set's [seeds, episodes] accuracies.
Scores = list[np.ndarray]


def accuracy() -> Rows:
    yield ["", *PROBLEMS, "mean"]
    for name in CONTENDERS:
        by_seed = [scores.mean(1).tolist() for scores in _scores(name)]
        yield [name, *map(spread, by_seed), f"{100 * fmean(map(fmean, by_seed)):.1f}"]


def adaptation() -> Rows:
    yield [f"MAML, {LEARNED}", *PROBLEMS]
    before, after = _scores(LEARNED, "right before"), _scores(LEARNED)
    yield ["before adaptation", *(f"{100 * scores.mean():.1f}" for scores in before)]
    yield ["gain from adaptation", *_differences(after, before)[:-1]]
    unlike = [fmean(run["unlike PN"] for run in _runs(problem, LEARNED)) for problem in PROBLEMS]
    yield ["answers that differ from PN's, %", *(f"{100 * share:.1f}" for share in unlike)]


def leads() -> Rows:
    yield ["", "over", *PROBLEMS, "mean"]
    fixed = zip(*(_scores(f"fixed at {rate}") for rate in FIXED_RATES), strict=True)
    best_fixed = [max(tried, key=np.mean) for tried in fixed]
    starts = {f"learned from {rate}": _scores(f"learned from {rate}") for rate in STARTS}
    pooled = [np.mean(each, 0) for each in zip(*starts.values(), strict=True)]
    for name, scores in (starts | {"the three starts' mean": pooled}).items():
        yield [name, "the best fixed rate", *_differences(scores, best_fixed)]
    for rival in ("MetaSGD", "one number a layer"):
        yield ["the three starts' mean", rival, *_differences(pooled, _scores(rival))]


def ablations() -> Rows:
    yield ["rates", "part", *PROBLEMS, "mean"]
    for rates, whole, name in [("inner", LEARNED, "learned"), ("outer", "bounded", "bounded")]:
        for part in ("LSTM", "coefficient"):
            yield [rates, part, *_differences(_scores(whole), _scores(f"{name}, no {part}"))]


def cost() -> Rows:
    yield ["", "the inner steps, in a test", "a whole training step"]
    for key, ratios in stored(f"{STUDY}-cost").items():
        yield [key.removeprefix("cost / "), *(f"{ratios[k]:.2f}×" for k in ("testing", "training"))]


def _runs(problem: str, name: str) -> list[dict]:
    results = stored(STUDY)
    return [results[key_of(seed, problem, name)] for seed in SEEDS]


def _scores(name: str, figure: str = "right") -> Scores:
    return [np.stack([accuracies(run[figure], p) for run in _runs(p, name)]) for p in PROBLEMS]


def _differences(first: Scores, second: Scores) -> list[str]:
    """For each data set, and then for their mean."""
    pairs = [*zip(first, second, strict=True), (np.hstack(first), np.hstack(second))]
    found = [paired_difference(*pair) for pair in pairs]
    return [f"{100 * mean:+z.1f} ± {100 * half_width:.1f}" for mean, half_width in found]
