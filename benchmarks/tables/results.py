"""The tables of docs/results.md."""

from statistics import fmean, stdev

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, interval

SETS = {
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "huff": "HUFF",
    "fewrel": "FEWREL",
    "covid": "COV-C",
    "amzn": "AMZN",
}


def spread(accuracies: list[float]) -> str:
    return interval(fmean(accuracies), stdev(accuracies))


def learners() -> Rows:
    yield ["config", "test", "episodes", "before", "after", "seconds", "GB"]
    for name, row in sorted(stored("learners").items()):
        scores = [interval(*row[when]) for when in ("before", "after")]
        cost = [row["seconds"], f"{row['gigabytes']:.1f}"]
        yield [f"`{name}`", row["test"], row["episodes"], *scores, *cost]


def classifier() -> Rows:
    results, figures = stored("classifier"), []
    yield ["data", "frozen + LR", "metacl", "without class names", "ECE", "seconds", "GB"]
    for key, name in SETS.items():
        ours = results[f"{key} metacl"]
        contenders = results[f"{key} frozen"], ours, results.get(f"{key} unnamed", ours)
        accuracies = [contender["accuracy"] for contender in contenders]
        figures.append([*map(fmean, accuracies), fmean(ours["ece"])])
        cost = f"{min(ours['seconds']):.0f}", f"{ours['gigabytes']:.1f}"
        yield [name, *map(spread, accuracies), f"{figures[-1][-1]:.3f}", *cost]
    *means, error = map(fmean, zip(*figures, strict=True))
    yield ["mean", *(f"{100 * mean:.1f}" for mean in means), f"{error:.3f}", "", ""]


def setfit() -> Rows:
    results = stored("classifier")
    yield ["data", "contender", "accuracy", "fit, seconds", "times metacl's"]
    contenders = {
        "metacl": "metacl",
        "setfit": "SetFit",
        "stopped": "SetFit, stopped at metacl's time",
    }
    for data in ("banking77", "covid"):
        for key, name in contenders.items():
            row = results[f"{data} {key}"]
            seconds = row["seconds"][0]
            ratio = seconds / results[f"{data} metacl"]["seconds"][0]
            figures = 100 * row["accuracy"][0], seconds, ratio
            yield [SETS[data], name, *(f"{figure:.1f}" for figure in figures)]
