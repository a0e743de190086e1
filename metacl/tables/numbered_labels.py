"""Labels that are numbers, which stand for classes by their order."""

import re
from collections.abc import Callable, Iterable
from itertools import compress

from metacl.errors import InputError, warn
from metacl.labels import LabelSpace
from metacl.labels.several_labels import SEPARATOR
from metacl.tables.cells import parsed, tick
from metacl.tables.table import Table

_ITEM = re.compile(r"""[^\s,;\[\]()'"]+""")
_SCORE = re.compile(r"0(\.\d*)?|1(\.0*)?|\d(\.\d+)?e-\d+", re.ASCII)
_TRUTHS = {"true": "1", "false": "0"}
_MOST_ODD_ROWS = 100
_WHOLE_NUMBER = re.compile(r"(-?\d{1,9})(\.0)?", re.ASCII)


def indicator_reader(table: Table, at: int, space: LabelSpace) -> Callable[[str], list[str]] | None:
    """If each cell lists a 0 or a 1 for every class, as SetFit's do, a function to its names."""
    widths, odd_rows = set(), []
    for row in table:
        if row.cells[at].strip() and not space.means_none(row.cells[at]):
            if (bits := _bits_in(row.cells[at], space)) is not None:
                widths.add(len(bits))
            else:
                odd_rows.append(row)
        if len(odd_rows) > _MOST_ODD_ROWS:
            break
    # Lists of class numbers may hold only 0 and 1 too, but are never longer than two.
    if (width := max(widths, default=0)) < (3 if odd_rows or len(widths) > 1 else 2):
        return None
    if odd_rows:
        raise InputError(
            f"{table.place(odd_rows[0].line)}: other rows list a 0 or a 1 for each class, but this "
            f"one has {odd_rows[0].cells[at]!r:.60}"
        )
    if len(widths) > 1:
        raise InputError(f"{table.path}: its lists of 0 and 1 differ in length: {sorted(widths)}")
    classes = _indicated_classes(table, width, space)
    return lambda cell: list(compress(classes, _bits_in(cell, space) or ()))


def _bits_in(cell: str, space: LabelSpace) -> list[bool] | None:
    """The truths in a list, or in a text that joins three or more where labels may be joined.

    In a list, a score counts from 0.5.
    """
    items = _ITEM.findall(cell.lower())
    is_a_list = len(space.names_in(SEPARATOR.join(items))) > 2 and None not in map(tick, items)
    if isinstance(value := parsed(cell), list):
        items, is_a_list = [str(item).lower() for item in value], True
    items = [_TRUTHS.get(item, item) for item in items]
    are_scores = is_a_list and all(map(_SCORE.fullmatch, items))
    return [float(item) >= 0.5 for item in items] if are_scores else None


def _indicated_classes(table: Table, width: int, space: LabelSpace) -> list[str]:
    names = list(map(str, space.column_order))
    if not names and all(str(label).isdecimal() for label in space.classes):
        if not space.classes:
            warn(
                f"{table.path}: the labels are lists of 0 and 1, so are called by their "
                "positions; --classes names them"
            )
        return list(map(str, range(width)))
    if len(names) != width:
        known = f"{len(names)} classes are listed" if names else "the model's classes have no order"
        raise InputError(f"{table.path}: the labels are lists of {width} 0s and 1s, but {known}")
    return names


def numbered_classes(table: Table, labels: Iterable[str], space: LabelSpace) -> dict[str, str]:
    """{label: class} if the labels are all numbers while the known classes all have names."""
    if not space.classes or any(_WHOLE_NUMBER.fullmatch(str(name)) for name in space.classes):
        return {}
    numbers = {}
    for label in labels:
        if not (number := _WHOLE_NUMBER.fullmatch(label)):
            return {}
        numbers[label] = int(number[1])
    classes, count = list(map(str, space.column_order)), len(space.classes)
    first, last = min(numbers.values(), default=-1), max(numbers.values(), default=-1)
    if last < 0 or first > count:
        return {}  # such numbers are no positions, so they are new classes
    # A file that lacks both the first class and the last could count from 0 or from 1.
    is_settled = (first == 0 and last < count) or (first >= 1 and last == count)
    if not (is_settled and len(classes) == count):
        raise InputError(
            f"{table.path}: the labels are numbers from {first} to {last}, and it is not clear "
            f"which of the {count} named classes each stands for; write names in their place"
        )
    start = min(first, 1)
    warn(f"{table.path}: the labels are numbers, so {start} is {classes[0]!r}, and so on in order")
    return {label: classes[number - start] for label, number in numbers.items()}
