"""The tables of `python -m benchmarks.labelling`."""

import numpy as np

from benchmarks.common import stored
from benchmarks.tables.cells import Rows

SETS = {
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "ag_news": "AG News",
    "emotion": "Emotion",
    "sst5": "SST-5",
}
LABELS_A_CLASS = (1, 3, 5, 8)


def _cells(by_seed: list[list[float]]) -> list[str]:
    """The mean and the standard deviation over the seeds, in per cent."""
    columns = (100 * np.array(by_seed)[:, count - 1] for count in LABELS_A_CLASS)
    return [f"{column.mean():.1f} ± {column.std(ddof=1):.1f}" for column in columns]


def accuracy() -> Rows:
    yield ["set (pool / test rows)", "rows", "1 label a class", *LABELS_A_CLASS[1:], "found at 3"]
    for name, title in SETS.items():
        result = stored("labelling")[f"accuracy/{name}"]
        title += f" ({result['pool']:,} / {result['test']:,})"
        for method in ("suggest", "random", "margin"):
            found = np.mean(result["classes_found"][method], axis=0)[2]
            cells = [*_cells(result["accuracy"][method]), f"{found:.1f} of {result['classes']}"]
            yield [title if method == "suggest" else "", method, *cells]


def speed() -> Rows:
    file, page = (stored("labelling")[f"speed/{key}"] for key in ("suggest", "page"))
    yield ["work", "measured"]
    yield [
        "`suggest -n 200` on 100,000 rows",
        f"{file['seconds']:.0f} s and {file['gigabytes']:.1f} GB; embedding all of them would take "
        f"{file['seconds_to_embed_all']:.0f} s",
    ]
    yield [
        "from sending a label to having the next row",
        "median {median_ms:.0f} ms, 95% within {p95_ms:.0f} ms, slowest {slowest_ms:.0f} ms".format(
            **page
        ),
    ]
