"""The tables of Wei et al. (2021) from our studies, each figure with the paper's in brackets."""

from benchmarks.tables.cells import PUBLISHED, Cell, Rows, cells, read_cells

SETS = {"huff": "HUFF", "fewrel": "FEWREL", "covid": "COV-C", "amzn": "AMZN"}
SHORT_SETS = ["huff", "covid"]
LOSSES = {"cross-entropy": "cross-entropy", "random": "random negatives", "hard": "hard negatives"}
TECHNIQUES = ["EDA", "substitution", "dropout", "SwitchOut"]


def run(study: str, setting: str, data: str, schedule: str) -> Cell:
    (cell,) = cells(study, setting, f"{data}-{schedule}")
    return cell


def main_run(loss: str, data: str, schedule: str) -> Cell:
    return run("triplets" if data in SHORT_SETS else f"triplets-{data}", loss, data, schedule)


def with_watched(cell: Cell, published: float | None = None) -> str:
    return f"{cell}, {100 * cell.watched:.1f}" + (f" ({published:.1f})" if published else "")


def main() -> Rows:
    seeds = [len(main_run("hard", data, "none").finished) for data in SETS]
    yield ["loss", "augmentation", *SETS.values()]
    for loss, name in LOSSES.items():
        for schedule, published in PUBLISHED["triplets"][loss].items():
            ours = (main_run(loss, data, schedule) for data in SETS)
            yield [
                name if schedule == "none" else "",
                schedule,
                *map(with_watched, ours, published),
            ]
    yield ["seeds", "", *seeds]


def full_length() -> Rows:
    yield ["COV-C, hard negatives", "all the updates", "a tenth of them"]
    for cell in read_cells("triplet-covid"):
        schedule = cell.config.rpartition("-")[2]
        yield [schedule, cell, main_run("hard", "covid", schedule)]
