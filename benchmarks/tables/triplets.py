"""The tables of Wei et al. (2021) from our studies, each figure with the paper's in brackets."""

from benchmarks.tables.cells import PUBLISHED, Cell, Rows, cells

SETS = {"huff": "HUFF", "covid": "COV-C"}
LOSSES = {"cross-entropy": "cross-entropy", "random": "random negatives", "hard": "hard negatives"}


def run(study: str, setting: str, data: str, schedule: str) -> Cell:
    (cell,) = cells(study, setting, f"{data}-{schedule}")
    return cell


def main_run(loss: str, data: str, schedule: str) -> Cell:
    return run("triplets", loss, data, schedule)


def with_watched(cell: Cell, published: float | None = None) -> str:
    return f"{cell}, {100 * cell.watched:.1f}" + (f" ({published:.1f})" if published else "")


def main() -> Rows:
    yield ["loss", "augmentation", *SETS.values()]
    for loss, name in LOSSES.items():
        for schedule, published in PUBLISHED["triplets"][loss].items():
            ours = (main_run(loss, data, schedule) for data in SETS)
            yield [
                name if schedule == "none" else "",
                schedule,
                *map(with_watched, ours, published),
            ]
