"""Texts and labels as Python users pass them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from metacl.errors import InputError, warn
from metacl.tables.labelled import NONE_LABEL, folded_label


class Labelled(NamedTuple):
    """The texts and labels of the rows that have both, and those rows' positions."""

    texts: list[str]
    labels: list[Any]
    rows: list[int]


def as_texts(values: Any) -> list[str]:
    """Strings from a list, an array, a column or a one-column table. Missing values become ""."""
    texts = _as_list(values, "texts")
    for text in texts:
        if isinstance(text, str):
            _refuse_broken_unicode(text)
        elif not _is_missing(text):
            raise InputError(f"texts must be strings, not {type(text).__name__} ({text!r:.40})")
    return [text if isinstance(text, str) else "" for text in texts]


def as_labelled(texts: Any, labels: Any, **meaning: Any) -> Labelled:
    """`labelled_only`, with a warning of the rows that it leaves out."""
    texts = as_texts(texts)
    found = labelled_only(texts, labels, **meaning)
    warn_of_rows_left_out(len(texts) - len(found.rows))
    return found


def labelled_only(
    texts: Sequence[str],
    labels: Any,
    allow_none: bool = False,
    none_label: Any = None,
    multi_label: bool = False,
    classes: Sequence[Any] | None = None,
) -> Labelled:
    """The rows that have both a text and a label.

    Each label comes back as a plain value, None for "no class fits", or a tuple of several.

    Args:
        allow_none: whether None says that no class fits. Otherwise it is a missing label, as NaN
            and an empty string always are.
        none_label: another label that means "no class fits", as "none of these" does.
        classes: what the columns of an indicator matrix stand for; by default their numbers.
    """
    if multi_label and is_indicator_matrix(labels):
        labels = from_indicators(labels, classes)
    elif getattr(labels, "ndim", 1) == 2 and labels.shape[1] > 1 and not multi_label:
        raise InputError("the labels are a matrix; for several labels a row, use multi_label=True")
    labels = [_plain(label) for label in _as_list(labels, "labels")]
    if len(texts) != len(labels):
        raise InputError(f"there are {len(texts)} texts but {len(labels)} labels")
    if not multi_label and not all(map(_is_one_label, labels)):
        raise InputError("give each text one label, not a list of them, or use multi_label=True")
    marks = set() if none_label is None else {_as_mark(none_label)}
    if (allow_none or multi_label) and NONE_LABEL not in (classes or ()):
        marks.add(NONE_LABEL)
    found = Labelled([], [], [])
    for row, (text, label) in enumerate(zip(texts, labels, strict=True)):
        fits_none = allow_none if label is None else _is_mark(label, marks)
        if text.strip() and (fits_none or not _is_missing(label)):
            label = None if fits_none else label
            found.texts.append(text)
            found.labels.append(_several(label, marks) if multi_label else label)
            found.rows.append(row)
    return found


def warn_of_rows_left_out(count: int) -> None:
    if count:
        warn(f"left out {count} row(s) with no text or no label")


def is_indicator_matrix(labels: Any) -> bool:
    """Whether the labels are a 0/1 matrix: an array, a sparse matrix, a data frame or lists.

    Lists of 0 and 1 count only if all have the same length and one repeats a value, which a list of
    labels would not.
    """
    if hasattr(labels, "ndim"):
        return labels.ndim == 2 and labels.shape[1] > 1
    if not (isinstance(labels, list) and labels and all(isinstance(r, list) for r in labels)):
        return False
    is_binary = all(value in (0, 1) for row in labels for value in row)
    repeats = any(len(set(row)) < len(row) for row in labels) if is_binary else False
    return repeats and len(set(map(len, labels))) == 1


def check_count(name: str, count: Any) -> None:
    if not (isinstance(count, int | np.integer) and count >= 0):
        raise InputError(f"{name} must be a whole number from 0 up, not {count!r}")


def from_indicators(labels: Any, classes: Sequence[Any] | None) -> list[list[Any]]:
    matrix = np.asarray(labels.toarray() if hasattr(labels, "toarray") else labels)
    names = list(getattr(labels, "columns", classes or range(matrix.shape[1])))
    if not np.isin(matrix, (0, 1)).all():
        raise InputError("an indicator matrix must hold only 0 and 1")
    if len(names) != matrix.shape[1]:
        raise InputError(f"the matrix has {matrix.shape[1]} columns, for {len(names)} classes")
    return [[names[column] for column in np.flatnonzero(row)] for row in matrix]


def _several(label: Any, marks: set[str]) -> tuple[Any, ...]:
    if isinstance(label, str):
        label = [part.strip() for part in label.split(";")]
    items = map(_plain, [label] if _is_one_label(label) else label)
    kept = [item for item in items if not (_is_missing(item) or _is_mark(item, marks))]
    if not all(map(_is_one_label, kept)):
        raise InputError(f"a row's labels must be strings or numbers, not {label!r:.60}")
    return tuple(sorted(set(kept), key=lambda item: (isinstance(item, str), item)))


def _is_one_label(label: Any) -> bool:
    return isinstance(label, str) or (
        isinstance(label, Hashable) and not isinstance(label, Iterable)
    )


def _is_mark(label: Any, marks: set[str]) -> bool:
    return bool(marks) and _as_mark(label) in marks


def _as_mark(label: Any) -> str:
    """A label as the table reader compares it. pandas makes -1 into -1.0 beside a missing value."""
    is_whole = isinstance(label, float) and label.is_integer()
    return folded_label(str(int(label) if is_whole else label))


def _as_list(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(f"pass a list of {what}, not one {type(values).__name__}")
    if getattr(values, "ndim", 1) == 1:
        return list(values)
    if values.shape[1:] != (1,):
        raise InputError(f"pass one column of {what}, not a table of shape {values.shape}")
    return list(np.asarray(values, dtype=object)[:, 0])


def _refuse_broken_unicode(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"a text holds half of a surrogate pair: {text!a:.60}") from None


def _plain(label: Any) -> Any:
    """A NumPy scalar, or a tensor of one number, as a Python value. A longer array is a list."""
    if hasattr(label, "shape") and math.prod(label.shape) != 1:
        return list(label)
    return label.item() if hasattr(label, "item") else label


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or value != value
