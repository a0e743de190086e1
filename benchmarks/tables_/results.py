"""Writes the docs' tables from benchmarks/results, between `<!-- NAME -->` and `<!-- end -->`."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.common import RESULTS, stored

DOCS = Path(__file__).parents[1] / "docs"
SETS = {
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "huff": "HUFF",
    "fewrel": "FEWREL",
    "covid": "COV-C",
    "amzn": "AMZN",
}
Rows = Iterator[list[Any]]


def interval(accuracy: Any, ci95: Any) -> str:
    return f"{100 * float(accuracy):.1f} ± {100 * float(ci95):.1f}"


def spread(accuracies: list[float]) -> str:
    return interval(fmean(accuracies), stdev(accuracies))


def sweep(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((RESULTS / f"{name}.csv").read_text().splitlines()))


def learners() -> Rows:
    yield ["config", "test", "episodes", "before", "after", "seconds", "GB"]
    for name, row in sorted(stored("learners").items()):
        scores = [interval(*row[when]) for when in ("before", "after")]
        cost = [row["seconds"], f"{row['gigabytes']:.1f}"]
        yield [f"`{name}`", row["test"], row["episodes"], *scores, *cost]


def initial_rates() -> Rows:
    yield ["rates", "5-way 1-shot", "5-way 5-shot"]
    rows = sweep("initial-rates")
    for pair in zip(rows[::2], rows[1::2], strict=True):
        yield [pair[0]["setting"], *(interval(row["accuracy"], row["ci95"]) for row in pair)]


def triplets() -> Rows:
    yield ["config", "accuracy", "each seed", "seconds"]
    for row in sweep("triplet-covid"):
        each = ", ".join(f"{100 * float(a):.1f}" for a in row["accuracies"].strip("[]").split(","))
        seconds = round(float(row["seconds"]))
        yield [f"`{row['config']}`", interval(row["accuracy"], row["ci95"]), each, seconds]


def classifier() -> Rows:
    results, figures = stored("classifier"), []
    yield ["data", "frozen + LR", "metacl", "without class names", "ECE", "seconds", "cores", "GB"]
    for key, name in SETS.items():
        if not (ours := results.get(f"{key} metacl")):
            yield [name, "not run", *[""] * 6]
            continue
        contenders = results[f"{key} frozen"], ours, results.get(f"{key} unnamed", ours)
        accuracies = [contender["accuracy"] for contender in contenders]
        figures.append([*map(fmean, accuracies), fmean(ours["ece"])])
        cost = [
            f"{min(ours['seconds']):.0f}",
            ours["machine"]["threads"],
            f"{ours['gigabytes']:.1f}",
        ]
        yield [name, *map(spread, accuracies), f"{figures[-1][-1]:.3f}", *cost]
    *means, error = map(fmean, zip(*figures, strict=True))
    yield ["mean", *(f"{100 * mean:.1f}" for mean in means), f"{error:.3f}", "", "", ""]


def setfit() -> Rows:
    results = stored("classifier")
    yield ["data", "contender", "accuracy", "fit, seconds", "times metacl's"]
    contenders = {
        "metacl": "metacl",
        "setfit": "SetFit",
        "stopped": "SetFit, stopped at metacl's time",
        "instant": "metacl, `--preset instant`",
        "best": "metacl, `--preset best` (all-mpnet-base-v2)",
    }
    for data in ("banking77", "covid"):
        for key, name in contenders.items():
            if row := results.get(f"{data} {key}"):
                seconds = row["seconds"][0]
                ratio = seconds / results[f"{data} metacl"]["seconds"][0]
                figures = 100 * row["accuracy"][0], seconds, ratio
                yield [SETS[data], name, *(f"{figure:.1f}" for figure in figures)]


def speed() -> Rows:
    results = stored("speed")
    yield ["work", "peer", "target", "metacl", "in fp32", "metacl, ms", "peer, ms"]
    for study, work, peer, target in [
        ("drawing", "drawing a 20-way 5-shot episode", "learn2learn's `Taskset`", 20),
        ("prototypical", "a PN step, 15-way 5-shot", "a plain PyTorch loop", 2),
        (
            "maml",
            "a second-order MAML step, 5-way 5-shot",
            "the faster of learn2learn and higher",
            2,
        ),
        ("hypergradient", "10 steps and their hypergradient", "unrolling with higher", 3),
        ("meta_testing", "meta-testing PN on 10,000 episodes", "encoding each episode anew", 30),
        ("predicting", "`predict` on BANKING77's test rows", "sentence-transformers' `encode`", 2),
        ("learned_rates", "a step with learned rates and difficulty", "our own SGD step", -1.25),
        ("triplet_update", "a mined triplet update", "a bare PyTorch update", -1.5),
    ]:
        if study not in results:
            yield [work, peer, "", "not run", "", "", ""]
            continue
        times = results[study]["ms"]
        outside = [ms for name, ms in times.items() if not name.startswith(("metacl", "fp32"))]
        cells, peers = [], []
        for ours in ("metacl", "fp32"):
            # A peer that is our own slower path runs at the same precision.
            peers.append(
                min(outside or [ms for n, ms in times.items() if n.startswith(f"{ours} ")])
            )
            ratio = peers[-1] / times.get(ours, times["metacl"])
            cells.append(f"{ratio:.1f}× as fast" if target > 0 else f"{1 / ratio:.2f}× the cost")
        goal = f"{target}×" if target > 0 else f"at most {-target}×"
        yield [
            work,
            peer,
            goal,
            *cells,
            *(f"{ms:.3g}" if ms < 100 else f"{ms:,.0f}" for ms in (times["metacl"], peers[0])),
        ]


def markdown(rows: Iterable[list[Any]]) -> str:
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n{markdown(globals()[match[1]]())}<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
