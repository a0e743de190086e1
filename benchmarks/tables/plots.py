"""The pictures of docs/papers.md."""

from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.tables.cells import Cell, read_cells
from benchmarks.tables.claims import of_metaclslr, of_triplets
from benchmarks.tables.triplets import SETS, SHORT_SETS
from metacl.training.results.intervals import half_interval

_WIDEST_GAIN = 18
_COLOURS = {"none": "grey", "standard": "C1", "two-stage": "C0", "gradual": "C2"}


def claims() -> Figure:
    shown = [claim for claim in (*of_metaclslr(), *of_triplets()) if claim.published is not None]
    figure = Figure((8, 6.5), layout="constrained")
    axes, rows = figure.subplots(), range(len(shown))
    means = [100 * fmean(claim.differences) for claim in shown]
    widths = [100 * half_interval(claim.differences) for claim in shown]
    axes.axvline(0, color="black", linewidth=0.6)
    axes.errorbar(means, rows, xerr=widths, fmt="o", label="metacl, with its 95% interval")
    axes.plot([claim.published or 0 for claim in shown], rows, "xC1", label="published")
    axes.set_yticks(rows, [claim.sentence for claim in shown])
    axes.invert_yaxis()
    axes.set_xlim(-_WIDEST_GAIN, _WIDEST_GAIN)
    for row, mean in enumerate(means):
        if mean > _WIDEST_GAIN:
            axes.text(_WIDEST_GAIN, row, f"{mean:.0f} →", color="C0", ha="right", va="center")
    axes.set_xlabel("gain, in points of accuracy")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def augmentation() -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    *by_temperature, by_size = figure.subplots(1, 3)
    for axes, data in zip(by_temperature, SHORT_SETS, strict=True):
        _lines(axes, [cell for cell in read_cells("cpu/temperatures") if data in cell.config])
        axes.set(title=SETS[data], xlabel="temperature")
    by_temperature[0].set_ylabel("accuracy, %")
    _lines(by_size, read_cells("cpu/sizes"))
    by_size.set(title=SETS["huff"], xlabel="rows a class")
    by_size.legend(frameon=False)
    return figure


def _lines(axes: Axes, found: list[Cell]) -> None:
    for schedule, colour in _COLOURS.items():
        if own := [cell for cell in found if cell.config.endswith(schedule)]:
            at = [float(cell.setting.partition("=")[2]) for cell in own]
            means, widths = zip(*((100 * c.accuracy, 100 * c.ci95) for c in own), strict=True)
            axes.errorbar(at, means, widths, fmt="o-", capsize=2, color=colour, label=schedule)
            axes.set_xticks(at)


def draw_all(folder: Path) -> None:
    for draw in (claims, augmentation):
        draw().savefig(folder / f"{draw.__name__}.png", dpi=100, metadata={"Software": None})
