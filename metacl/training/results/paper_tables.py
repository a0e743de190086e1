"""A comparison as tables for a paper, in Markdown, LaTeX or CSV. Users' names stay text in each."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from metacl.tables import spreadsheet_safe
from metacl.training.results.comparisons import Comparison, Pair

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


class _Bold(str):
    """A cell that stands out."""


# A caption, and rows of cells with the header first.
Table = tuple[str, list[list[str]]]


def as_markdown(comparison: Comparison) -> str:
    lines = []
    for caption, rows in _tables(comparison):
        header, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in rows)
        lines += [caption, "", header, "|" + " --- |" * len(rows[0]), *body, ""]
    return "\n".join(lines)


def as_latex(comparison: Comparison) -> str:
    lines = [_LATEX_NOTE]
    for caption, rows in _tables(comparison):
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", r"\toprule", header, r"\midrule"]
        lines += [*body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def as_csv(comparison: Comparison) -> str:
    """A row for each pair, with accuracies as fractions."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    figures = ["first_accuracy", "second_accuracy", "difference", "low", "high"]
    table.writerow([*_CSV_NAMES, *figures, "differ", "paired", "covers_seeds", "comparisons"])
    for test, pair in _pairs(comparison):
        first, second, difference = pair.first, pair.second, pair.difference
        numbers = first.accuracy, second.accuracy, difference.mean, *difference.interval
        verdicts = difference.is_significant, pair.is_paired, pair.covers_seeds
        row = [spreadsheet_safe(_one_line(name)) for name in (test, first.setting, second.setting)]
        row += [str(round(number, 6)) for number in numbers]
        row += [str(verdict).lower() for verdict in verdicts]
        table.writerow([*row, comparison.count])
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


def _tables(comparison: Comparison) -> list[Table]:
    """The accuracies and, if there is anything to compare, the differences."""
    if not comparison.count:
        return [_accuracies(comparison)]
    return [_accuracies(comparison), _differences(comparison)]


def _pairs(comparison: Comparison) -> list[tuple[str, Pair]]:
    return [(ranking.test, pair) for ranking in comparison.rankings for pair in ranking.pairs]


def _accuracies(comparison: Comparison) -> Table:
    tests = [ranking.test for ranking in comparison.rankings]
    rows = {setting: [setting] + [""] * len(tests) for setting in comparison.settings}
    for column, ranking in enumerate(comparison.rankings, 1):
        for entry in ranking.entries:
            text = f"{100 * entry.accuracy:.2f} ± {100 * entry.ci95:.2f} ({len(entry.trials)})"
            is_best = comparison.count and entry.accuracy == ranking.entries[0].accuracy
            rows[entry.setting][column] = _Bold(text) if is_best else text
    return _ACCURACIES_CAPTION, [["setting", *tests], *rows.values()]


def _differences(comparison: Comparison) -> Table:
    rows = [["test", "first", "second", "difference", "interval", "taken over"]]
    for test, pair in _pairs(comparison):
        low, high = pair.difference.interval
        mean = f"{100 * pair.difference.mean:+.2f}"
        row = [test, pair.first.setting, pair.second.setting]
        row.append(_Bold(mean) if pair.difference.is_significant else mean)
        rows.append([*row, f"{100 * low:+.2f} to {100 * high:+.2f}", pair.taken_over])
    note = "It is a 95% interval."
    if comparison.count > 1:
        note = f"The 95% intervals are corrected for {comparison.count:,} comparisons (Bonferroni)."
    return f"Differences in points, in bold where the interval leaves out 0. {note}", rows


def _one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def _markdown(cell: str) -> str:
    # The colon, @ and www are escaped because renderers make links of what looks like an address.
    text = re.sub(r"[\\`*_\[\]<>|&~$:@]|(?<=www)\.", r"\\\g<0>", _one_line(cell))
    return f"**{text}**" if isinstance(cell, _Bold) else text


def _latex(cell: str) -> str:
    text = "".join(_LATEX.get(sign, sign) for sign in _one_line(cell))
    return rf"\textbf{{{text}}}" if isinstance(cell, _Bold) else text
