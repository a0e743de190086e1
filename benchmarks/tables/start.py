"""The tables of `python -m benchmarks.general`."""

from statistics import fmean

import numpy as np

from benchmarks.common import stored
from benchmarks.general.sets import DRAWS, INTENTS, SIX
from benchmarks.tables.cells import PUBLISHED, Rows, interval
from benchmarks.tables.results import SETS, spread

NAMES = ["SST-5", "counterfactual", "CR", "Emotion", "Enron", "AG News"]
LADDER = {
    "minilm blend": "MiniLM, blend",
    "minilm gate": "MiniLM, blend, gate",
    "e5 gate": "e5-small, blend, gate",
    "fast plain": "**`--start plain`**: both, blend",
    "fast gate": "that with the gate alone",
    "fast adapter": "that with the adapter alone",
    "fast general": "**the default**: that with both",
}


def _six_means(key: str) -> list[float]:
    return np.mean(list(stored("general")[f"six {key}"]["scores"].values()), 0).tolist()


def _over_shots(accuracy: dict[str, list[float]]) -> list[float]:
    return np.mean(list(accuracy.values()), 0).tolist()


def six() -> Rows:
    yield ["", *NAMES, "mean", "ECE"]
    shown = {
        "fast plain": "`fast --start plain`",
        "fast general": "`fast`",
        "best general": "`best`",
    }
    for key, name in shown.items():
        row = stored("general")[f"six {key}"]
        error = fmean(map(fmean, row["ece"].values()))
        yield [name, *map(spread, row["scores"].values()), spread(_six_means(key)), f"{error:.3f}"]
    ours = stored("general")["six fast general"]["scores"]
    peer = stored("general-setfit")
    single_figures = {
        "`fast`, first draw": [100 * ours[name][0] for name in SIX],
        "SetFit on e5-small-v2, first draw": [100 * peer[f"setfit {n}"]["score"] for n in SIX],
        "SetFit on an MPNet, published": PUBLISHED["setfit"],
    }
    for name, figures in single_figures.items():
        yield [name, *(f"{figure:.1f}" for figure in [*figures, fmean(figures)]), ""]


def six_at_64() -> Rows:
    results = stored("general-64")
    scores = [[results[f"64 a class {name} {draw}"]["score"] for draw in DRAWS] for name in SIX]
    published = PUBLISHED["setfit at 64"]
    yield ["", *NAMES, "mean"]
    yield ["`fast`", *map(spread, scores), spread(np.mean(scores, 0).tolist())]
    yield ["SetFit on an MPNet, published", *(f"{f:.1f}" for f in [*published, fmean(published)])]


def intents() -> Rows:
    results = stored("general-fits")
    yield ["", *(SETS[name] for name in INTENTS), "ECE"]
    for key, name in {
        "prototypes": "`fast --head prototypes`",
        "plain": "`fast --start plain`",
        "fast": "`fast`",
        "best": "`best`",
    }.items():
        rows = [results[f"score {data} {key}"] for data in INTENTS]
        error = fmean(row["ece"] for row in rows)
        yield [name, *(interval(row["accuracy"], row["ci95"]) for row in rows), f"{error:.3f}"]


def ladder() -> Rows:
    results = stored("general")
    shots = list(results["held-out fast general"]["accuracy"])
    yield ["", *(f"{count} a class" for count in shots), "mean", "the six sets"]
    for key, name in LADDER.items():
        accuracy = results[f"held-out {key}"]["accuracy"]
        cells = [
            f"{100 * fmean(accuracy[count]):.1f}" if count in accuracy else "" for count in shots
        ]
        mean = spread(_over_shots(accuracy)) if len(accuracy) == len(shots) else ""
        yield [name, *cells, mean, spread(_six_means(key))]


def ablations() -> Rows:
    results = stored("general-ablations")
    yield ["training", "the gate alone", "the adapter alone"]
    for name in dict.fromkeys(key.split(" ", 2)[2] for key in results):
        rows = (results[f"ablate {part} {name}"] for part in ("gate", "adapter"))
        yield [name, *(spread(_over_shots(row["accuracy"])) for row in rows)]


def costs() -> Rows:
    results = stored("general-times")
    peer = results["time setfit"]
    peer_seconds = peer["timed_seconds"] / peer["timed_steps"] * peer["steps"]
    yield ["", "rows", "fit, seconds", "GB", "SetFit takes", "`predict`, texts a second"]
    for key, name in {
        "prototypes": "`fast --head prototypes`",
        "fast": "`fast`",
        "fast 1000": "`fast`",
        "best 1000": "`best`",
    }.items():
        row = results[f"time {key}"]
        ratio = "" if "1000" in key else f"{peer_seconds / row['seconds']:.0f}× as long"
        figures = f"{row['seconds']:.0f}", f"{row['gigabytes']:.1f}", ratio
        yield [name, f"{row['rows']:,}", *figures, f"{row['texts_a_second']:.0f}"]
