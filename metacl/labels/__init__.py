"""What a text's labels are, and the only code that knows one label a row from several."""

from collections.abc import Iterable
from typing import Any

from metacl.labels.one_label import OneLabel
from metacl.labels.rows import NONE_LABEL, NONE_OF_THESE, NOT_LABELLED, Labels, NotLabelled, TextRow
from metacl.labels.several_labels import SeveralLabels
from metacl.labels.space import LabelSpace

__all__ = [
    "LABEL_SPACES",
    "NONE_LABEL",
    "NONE_OF_THESE",
    "NOT_LABELLED",
    "LabelSpace",
    "Labels",
    "NotLabelled",
    "OneLabel",
    "SeveralLabels",
    "TextRow",
    "label_space_for",
]

LABEL_SPACES: dict[str, type[LabelSpace]] = {each.kind: each for each in (OneLabel, SeveralLabels)}


def label_space_for(
    classes: Iterable[Any] = (),
    multi_label: bool = False,
    allow_none: bool = False,
    none_label: Any = None,
) -> LabelSpace:
    """The label space that a user's options ask for. A `none_label` implies `allow_none`."""
    if multi_label:
        return SeveralLabels(tuple(classes), none_label=none_label)
    allow_none = bool(allow_none) or none_label is not None
    return OneLabel(tuple(classes), allow_none=allow_none, none_label=none_label)
