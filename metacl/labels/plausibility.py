"""Refusing labels that look like no set of classes, before any slow work is spent on them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from metacl.errors import InputError
from metacl.labels.rows import Labels
from metacl.labels.space import LabelSpace

# One example a class is a real job, so single rows alone prove nothing until there are very many.
MAX_SINGLE_ROW_CLASSES = 2000
MAX_SINGLE_ROW_NUMBERED_CLASSES = 500
_NEARLY_ALL = 0.9


def check_classes(space: LabelSpace, rows: Iterable[Labels]) -> None:
    """Raise `InputError` with the likely cause. The classes of `space` are trusted."""
    known = {*space.classes, *map(str, space.classes)}
    counts = Counter(label for labels in rows for label in labels if label not in known)
    _refuse_ids(counts)


def _refuse_ids(counts: Counter[Any]) -> None:
    singles = [label for label, count in counts.items() if count == 1]
    is_numbered = all(any(map(str.isdigit, str(label))) for label in singles)
    limit = MAX_SINGLE_ROW_NUMBERED_CLASSES if is_numbered else MAX_SINGLE_ROW_CLASSES
    if len(singles) > limit and len(singles) >= _NEARLY_ALL * len(counts):
        raise InputError(
            f"{len(singles):,} labels have one row each, such as {singles[0]!r:.40}, so they look "
            "like ids or texts, not classes; if each really is a class, list them as the classes"
        )
