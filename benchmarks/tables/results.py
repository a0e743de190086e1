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
    yield ["data", "frozen + LR", "metacl", "without class names", "ECE"]
    for key, name in SETS.items():
        ours = results[f"{key} metacl"]
        contenders = results[f"{key} frozen"], ours, results.get(f"{key} unnamed", ours)
        accuracies = [contender["accuracy"] for contender in contenders]
        figures.append([*map(fmean, accuracies), fmean(ours["ece"])])
        yield [name, *map(spread, accuracies), f"{figures[-1][-1]:.3f}"]
    *means, error = map(fmean, zip(*figures, strict=True))
    yield ["mean", *(f"{100 * mean:.1f}" for mean in means), f"{error:.3f}"]


def setfit() -> Rows:
    results = stored("classifier")
    yield ["data", "contender", "accuracy", "time to fit"]
    contenders = {
        "metacl": "metacl",
        "setfit": "SetFit",
        "stopped": "SetFit, stopped at metacl's time",
    }
    for data in ("banking77", "covid"):
        for key, name in contenders.items():
            row = results[f"{data} {key}"]
            ratio = row["seconds"][0] / results[f"{data} metacl"]["seconds"][0]
            yield [SETS[data], name, f"{100 * row['accuracy'][0]:.1f}", f"{ratio:.1f}×"]
