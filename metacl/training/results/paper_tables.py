"""A comparison as tables for a paper, in Markdown, LaTeX or CSV. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from metacl.tables import spreadsheet_safe
from metacl.training.results.comparisons import Comparison, Entry, Pair

_ACCURACIES_CAPTION = (
    "Accuracy in percent, with the number of seeds in brackets. The 95% interval is over the "
    "seeds or, for one seed, over the episodes."
)
_CSV_NAMES = ["test", "first", "second"]
_LATEX_NOTE = r"% Written by metacl. It needs \usepackage{booktabs}."
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After \\ or a rule, a bracket or a star would be read as part of that command.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


class Cell(NamedTuple):
    text: str
    is_bold: bool = False


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Cell]]


def tables_of(comparison: Comparison) -> list[Table]:
    """The accuracies and, if there is anything to compare, the differences."""
    return [_accuracies(comparison), *([_differences(comparison)] if comparison.count else [])]


def as_markdown(comparison: Comparison) -> str:
    def line(cells: list[Cell]) -> str:
        texts = (f"**{_markdown(c.text)}**" if c.is_bold else _markdown(c.text) for c in cells)
        return f"| {' | '.join(texts)} |"

    lines = []
    for caption, header, rows in tables_of(comparison):
        lines += [caption, "", line([*map(Cell, header)]), "|" + " --- |" * len(header)]
        lines += [*map(line, rows), ""]
    return "\n".join(lines)


def as_latex(comparison: Comparison) -> str:
    def line(cells: list[Cell]) -> str:
        texts = (rf"\textbf{{{_latex(c.text)}}}" if c.is_bold else _latex(c.text) for c in cells)
        return " & ".join(texts) + r" \\"

    lines = [_LATEX_NOTE]
    for caption, header, rows in tables_of(comparison):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule"]
        lines += [line([*map(Cell, header)]), r"\midrule", *map(line, rows), r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def as_csv(comparison: Comparison) -> str:
    """A row for each pair, with accuracies as fractions."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    figures = ["first_accuracy", "second_accuracy", "difference", "low", "high"]
    table.writerow([*_CSV_NAMES, *figures, "differ", "paired", "covers_seeds", "comparisons"])
    for ranking in comparison.rankings:
        for pair in ranking.pairs:
            first, second, difference = pair.first, pair.second, pair.difference
            numbers = first.accuracy, second.accuracy, difference.mean, *difference.interval
            verdicts = difference.is_significant, pair.is_paired, pair.covers_seeds
            table.writerow(
                [
                    *(
                        spreadsheet_safe(_one_line(name))
                        for name in (ranking.test, first.setting, second.setting)
                    ),
                    *(round(number, 6) for number in numbers),
                    *(str(verdict).lower() for verdict in verdicts),
                    comparison.count,
                ]
            )
    return text.getvalue()


class TableFormat(NamedTuple):
    """`start` is how each such file begins, which tells it from a file of the user's own."""

    write: Callable[[Comparison], str]
    start: str


TABLE_FORMATS = {
    ".md": TableFormat(as_markdown, _ACCURACIES_CAPTION),
    ".tex": TableFormat(as_latex, _LATEX_NOTE),
    ".csv": TableFormat(as_csv, ",".join(_CSV_NAMES)),
}


def starts_with(start: str, path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start.encode()


def _accuracies(comparison: Comparison) -> Table:
    def figure(entry: Entry, best: Entry) -> Cell:
        text = f"{100 * entry.accuracy:.2f} ± {100 * entry.ci95:.2f} ({len(entry.trials)})"
        return Cell(text, comparison.count > 0 and entry.accuracy == best.accuracy)

    columns = [
        {entry.setting: figure(entry, ranking.entries[0]) for entry in ranking.entries}
        for ranking in comparison.rankings
    ]
    rows = [
        [Cell(setting), *(column.get(setting, Cell("")) for column in columns)]
        for setting in comparison.settings
    ]
    tests = [ranking.test for ranking in comparison.rankings]
    return Table(_ACCURACIES_CAPTION, ["setting", *tests], rows)


def _differences(comparison: Comparison) -> Table:
    rows = [
        [Cell(ranking.test), *_difference_cells(pair)]
        for ranking in comparison.rankings
        for pair in ranking.pairs
    ]
    caption = "Differences in points, in bold where the interval leaves out 0. "
    if comparison.count == 1:
        caption += "It is a 95% interval."
    else:
        caption += (
            f"The 95% intervals are corrected for {comparison.count:,} comparisons (Bonferroni)."
        )
    return Table(caption, ["test", "first", "second", "difference", "interval", "taken over"], rows)


def _difference_cells(pair: Pair) -> list[Cell]:
    low, high = pair.difference.interval
    return [
        Cell(pair.first.setting),
        Cell(pair.second.setting),
        Cell(f"{100 * pair.difference.mean:+.2f}", pair.difference.is_significant),
        Cell(f"{100 * low:+.2f} to {100 * high:+.2f}"),
        Cell(pair.taken_over),
    ]


def _one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def _markdown(text: str) -> str:
    # The colon, @ and www are escaped because renderers make links of what looks like an address.
    return re.sub(r"[\\`*_\[\]<>|&~$:@]|(?<=www)\.", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in _one_line(text))
