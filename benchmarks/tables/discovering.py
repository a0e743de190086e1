"""The tables of `python -m benchmarks.traffic`."""

import numpy as np

from benchmarks.common import stored
from benchmarks.tables.cells import Rows

SETS = {"banking77": "BANKING77", "clinc150": "CLINC150", "stackoverflow": "StackOverflow"}
METHODS = {
    ("metacl", "discover"): "`discover`",
    ("bertopic", "10"): "BERTopic",
    ("bertopic", "10, assigned"): "BERTopic, outliers assigned",
    ("bertopic", "5"): "BERTopic, `min_topic_size=5`",
    ("bertopic", "5, assigned"): "the same, outliers assigned",
}


def agreement() -> Rows:
    results = stored("discovering")
    counts = {title: results[f"metacl/{name}"]["classes"] for name, title in SETS.items()}
    yield ["", *(f"{title} ({count})" for title, count in counts.items())]
    for (tool, method), title in METHODS.items():
        yield [title, *(_cell(results[f"{tool}/{name}"]["scores"][method]) for name in SETS)]


def _cell(draws: list[dict[str, float]]) -> str:
    indices = np.array([100 * draw["index"] for draw in draws])
    groups = np.mean([draw["groups"] for draw in draws])
    return f"{indices.mean():.1f} ± {indices.std(ddof=1):.1f} ({groups:.0f})"


def held_out() -> Rows:
    draws = stored("discovering")["held-out"]["draws"]
    ranks = [[rank for rank in draw["ranks"].values() if rank] for draw in draws]
    yield ["draw", *range(1, len(draws) + 1)]
    yield ["new classes that lead one of the first ten groups"] + [
        sum(rank <= 10 for rank in own) for own in ranks
    ]
    yield ["that lead any listed group", *map(len, ranks)]
    yield ["groups listed", *(draw["groups"] for draw in draws)]


def speed() -> Rows:
    yield ["rows", "seconds", "peak memory"]
    for count in (100_000, 1_000_000):
        result = stored("discovering")[f"speed/{count}"]
        yield [f"{count:,}", f"{result['seconds']:.0f}", f"{result['gigabytes']:.1f} GB"]
