"""Texts and labels as Python users pass them."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from metacl.errors import InputError, warn


def as_texts(values: Any) -> list[str]:
    """From a list, an array, a column or a table of one column. A missing value is empty."""
    texts = _as_list(values, "texts")
    for text in texts:
        if isinstance(text, str):
            _refuse_broken_unicode(text)
        elif not _is_missing(text):
            raise InputError(f"texts must be strings, not {type(text).__name__} ({text!r:.40})")
    return [text if isinstance(text, str) else "" for text in texts]


def as_labelled(texts: Any, labels: Any) -> tuple[list[str], list[Any], list[int]]:
    """The texts and labels of the rows that have both, and those rows' positions."""
    texts, labels = as_texts(texts), [_plain(label) for label in _as_list(labels, "labels")]
    if len(texts) != len(labels):
        raise InputError(f"there are {len(texts)} texts but {len(labels)} labels")
    if not all(isinstance(label, Hashable) for label in labels):
        raise InputError("give each text one label, not a list of them")
    rows = [i for i, text in enumerate(texts) if text.strip() and not _is_missing(labels[i])]
    if len(rows) < len(texts):
        warn(f"left out {len(texts) - len(rows)} row(s) with no text or no label")
    return [texts[row] for row in rows], [labels[row] for row in rows], rows


def check_count(name: str, count: Any) -> None:
    if not (isinstance(count, int | np.integer) and count >= 0):
        raise InputError(f"{name} must be a whole number from 0 up, not {count!r}")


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
    """A NumPy scalar, or a tensor of one number, as a Python value."""
    if hasattr(label, "shape") and math.prod(label.shape) != 1:
        return list(label)  # several labels, which the caller refuses
    return label.item() if hasattr(label, "item") else label


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or value != value
