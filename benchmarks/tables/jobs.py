"""The tables of `python -m benchmarks.jobs`."""

from statistics import fmean, stdev

from benchmarks.common import stored
from benchmarks.jobs.accuracy import LANGUAGES, ZERO_SHOT
from benchmarks.tables.cells import Rows
from benchmarks.tables.labelling import SETS
from benchmarks.tables.results import spread

NAMES = SETS | {"cr": "CR"}


def _over_seeds(study: str, prefix: str, figure: str) -> list[float]:
    """The keys are the prefix and then a seed, or the prefix alone."""
    return [
        row[figure]
        for key, row in stored(study).items()
        if key.rstrip("0123456789").strip() == prefix or key == prefix
    ]


def _percent(values: list[float]) -> str:
    return spread(values) if len(values) > 1 else f"{100 * values[0]:.1f}"


def none() -> Rows:
    yield ["data", "examples of none", "MCC", "F1 of none", "accuracy", "beside it"]
    for key, name, given, peer in [
        ("hint3_sofmattress", "HINT3 SOFMattress", 0, "the best in its paper: MCC 0.64"),
        ("hint3_curekart", "HINT3 Curekart", 0, "the best in its paper: MCC 0.60"),
        ("clinc150", "CLINC150, 5-shot", 0, ""),
        ("clinc150 given", "CLINC150, 5-shot", 100, "DNNC: F1 82"),
    ]:
        mcc, *others = (
            _over_seeds("jobs-none", f"none {key}", figure)
            for figure in ("mcc", "none_f1", "accuracy")
        )
        deviation = f" ± {stdev(mcc):.3f}" if len(mcc) > 1 else ""
        yield [name, given, f"{fmean(mcc):.3f}{deviation}", *map(_percent, others), peer]


def several_labels() -> Rows:
    yield ["", "micro-F1", "macro-F1"]
    for key, name in {
        "labels tuned": "`fit --multi-label`",
        "labels instant": "with `--preset instant`",
        "peer logistic": "frozen embeddings, logistic regression",
        "peer setfit": "SetFit, one-vs-rest",
    }.items():
        figures = (_over_seeds("jobs-labels", key, f"{kind}_f1") for kind in ("micro", "macro"))
        yield [name, *map(_percent, figures)]


def no_labels() -> Rows:
    results = [stored("jobs-names")[f"names {name}"] for name in ZERO_SHOT]
    yield ["", *(NAMES[name] for name in ZERO_SHOT), "mean"]
    for key, name in {
        "nearest name": "the nearest name, by all-MiniLM-L6-v2",
        "0": "names only",
        "0 unlabelled": "names and unlabelled rows",
        "5": "5 a class",
        "5 unlabelled": "5 a class and unlabelled rows",
    }.items():
        mean = fmean(fmean(result[key]) for result in results)
        yield [name, *(_percent(result[key]) for result in results), _percent([mean])]


def languages() -> Rows:
    yield list(LANGUAGES.values())
    yield [spread(stored("jobs-texts")[f"language {code}"]["accuracy"]) for code in LANGUAGES]


def long_texts() -> Rows:
    yield ["", "articles cut", "accuracy"]
    for key, name in {"long chunks": "the default", "long cut": "`--max-chunks 1`"}.items():
        row = stored("jobs-texts")[key]
        yield [name, f"{row['cut']} of {row['rows']}", _percent(row["accuracy"])]


def times() -> Rows:
    yield ["fit", "seconds", "peak GB"]
    for key, name in {
        "options": "1,000 rows of 15 classes, `--allow-none`, and as many unlabelled rows",
        "rows": "that with ten times the rows",
        "classes": "that with ten times the classes",
        "length": "that with texts ten times as long",
        "multi-label": "1,000 rows, `--multi-label` with 48 labels",
        "more multi-label": "that with ten times the labels",
        "german": "905 rows in German",
    }.items():
        row = stored("jobs-times")[f"time {key}"]
        yield [name, f"{row['seconds']:.0f}", f"{row['gigabytes']:.1f}"]
