"""Rows from the texts and labels that Python users pass."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.labels.rows import NONE_OF_THESE, NOT_LABELLED, Labels, NotLabelled, TextRow
from metacl.labels.space import LabelSpace
from metacl.text import Source


def as_rows(
    space: LabelSpace,
    texts: Any,
    labels: Any,
    sources: Sequence[Source | None] | None = None,
    weights: Any = None,
) -> list[TextRow]:
    """One row for each text, even an empty one. With `labels=None`, none of them is labelled."""
    texts = as_texts(texts)
    count = len(texts)
    given = [NOT_LABELLED] * count if labels is None else as_labels(space, labels)
    sources = [None] * count if sources is None else sources
    for name, column in {"labels": given, "sources": sources}.items():
        if len(column) != count:
            raise InputError(f"there are {count} texts but {len(column)} {name}")
    return list(map(TextRow, texts, given, sources, _as_weights(weights, count)))


def labelled_only(rows: Sequence[TextRow]) -> list[TextRow]:
    """The rows that have both a text and labels, with a warning of the others."""
    labelled = [row for row in rows if row.text.strip() and row.labels is not NOT_LABELLED]
    if len(labelled) < len(rows):
        warn(f"left out {len(rows) - len(labelled)} row(s) with no text or no label")
    return labelled


def as_texts(values: Any) -> list[str]:
    """Strings from a list, an array, a column or a one-column table. Missing values become ""."""
    texts = _as_list(values, "texts")
    for text in texts:
        if isinstance(text, str):
            _refuse_broken_unicode(text)
        elif not _is_missing(text):
            raise InputError(f"texts must be strings, not {type(text).__name__} ({text!r:.40})")
    return [text if isinstance(text, str) else "" for text in texts]


def as_labels(space: LabelSpace, values: Any) -> list[Labels | NotLabelled]:
    """Each row's labels, from a list, an array, a column or an indicator matrix.

    NaN and an empty string are not labelled. So is None, unless the space has `allow_none`.
    """
    if is_indicator_matrix(values):
        values = _from_indicators(values, space)
    return [_labels_of(space, plain(value)) for value in _as_list(values, "labels")]


def _labels_of(space: LabelSpace, value: Any) -> Labels | NotLabelled:
    if value is None:
        return NONE_OF_THESE if space.allow_none else NOT_LABELLED
    if _is_missing(value):
        return NONE_OF_THESE if space.means_none(value) else NOT_LABELLED
    names = [name for name in map(plain, space.names_in(value)) if not _is_missing(name)]
    if not all(map(_is_one_name, names)):
        raise InputError(f"a row's labels must be strings or numbers, not {value!r:.60}")
    return space.labels_of(names)


def is_indicator_matrix(labels: Any) -> bool:
    """Whether the labels are a 0/1 matrix: an array, a sparse matrix, a data frame or lists.

    Lists of 0 and 1 count only if all have the same length and one repeats a value, which a list of
    labels would not.
    """
    if getattr(labels, "ndim", 1) != 1:
        return labels.ndim == 2 and labels.shape[1] > 1
    if not (hasattr(labels, "__len__") and len(labels) and all(map(_is_vector, labels))):
        return False
    labels = _as_lists(labels)
    if not all(value in (0, 1) for row in labels for value in row):
        return False
    return any(len(set(row)) < len(row) for row in labels) and len(set(map(len, labels))) == 1


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) == 1


def _as_lists(matrix: Any) -> Any:
    """A list or a column of vectors as a list of lists. A true matrix is left as it is."""
    if getattr(matrix, "ndim", 1) != 1:
        return matrix
    return [list(map(plain, row)) for row in matrix]


def matrix_columns(matrix: Any, space: LabelSpace) -> list[Any]:
    """The class of each column: its name in a data frame, else by the space, else its number."""
    known = [outcome for outcome in space.ordered_outcomes if outcome is not None]
    return list(
        map(plain, getattr(matrix, "columns", known or range(np.shape(_as_lists(matrix))[1])))
    )


def _from_indicators(labels: Any, space: LabelSpace) -> list[list[Any]]:
    names = space.names_in(matrix_columns(labels, space))
    matrix = np.asarray(labels.toarray() if hasattr(labels, "toarray") else _as_lists(labels))
    if not np.isin(matrix, (0, 1)).all():
        raise InputError("an indicator matrix must hold only 0 and 1")
    if len(names) != matrix.shape[1]:
        raise InputError(f"the matrix has {matrix.shape[1]} columns, for {len(names)} classes")
    return [[names[column] for column in np.flatnonzero(row)] for row in matrix]


def plain(value: Any) -> Any:
    """A NumPy scalar, or a tensor of one number, as a Python value. A longer array is a list."""
    if hasattr(value, "shape") and math.prod(value.shape) != 1:
        return list(value)
    return value.item() if hasattr(value, "item") else value


def check_count(name: str, count: Any) -> None:
    if not (isinstance(count, int | np.integer) and count >= 0):
        raise InputError(f"{name} must be a whole number from 0 up, not {count!r}")


def _as_weights(weights: Any, count: int) -> list[float]:
    if weights is None:
        return [1.0] * count
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}") from error
    if values.shape != (count,) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"sample_weight must be {count} numbers, each finite and at least 0")
    return values.tolist()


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


def _is_one_name(value: Any) -> bool:
    is_scalar = isinstance(value, Hashable) and not isinstance(value, Iterable)
    return is_scalar or isinstance(value, str)


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or value != value
