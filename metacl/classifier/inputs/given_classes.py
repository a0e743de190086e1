"""Classes and their descriptions, as Python users pass them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.classifier.inputs.label_texts import label_texts
from metacl.errors import InputError, warn
from metacl.labels import LabelSpace, label_space_for
from metacl.labels.values import as_texts, plain


def given_label_space(settings: Mapping[str, Any]) -> LabelSpace:
    """The label space that the estimator's parameters describe, before any row is seen."""
    classes = settings["classes"]
    if classes is None:
        classes = ()
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError("classes must be a list of labels, or map labels to descriptions")
    described = as_descriptions(classes if isinstance(classes, Mapping) else None)
    space = label_space_for(
        dict.fromkeys(map(plain, classes)),
        settings["multi_label"],
        settings["allow_none"] or settings["none_share"] is not None,
        settings["none_label"],
    )
    return replace(space, descriptions=described | as_descriptions(settings["descriptions"]))


def as_descriptions(descriptions: Any) -> dict[Any, str]:
    """{label: description} from None, a mapping or a pandas series, without the empty ones."""
    try:
        given = {} if descriptions is None else dict(descriptions)
        if getattr(descriptions, "ndim", 1) == 2 and hasattr(descriptions, "columns"):
            raise TypeError("a data frame would give its columns as the labels")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"descriptions must map labels to words, and not be a {type(descriptions).__name__}"
        ) from error
    pairs = zip(map(plain, given), as_texts(list(given.values())), strict=True)
    return {label: words for label, words in pairs if words.strip()}


def are_encoded(labels: Any) -> bool:
    """Whether the labels are the integers from 0, as scikit-learn's `LabelEncoder` gives them."""
    if not (isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.size):
        return False
    return labels.min() == 0 and labels.max() == len(np.unique(labels)) - 1


def numbered(space: LabelSpace, count: int, use_names: bool) -> LabelSpace:
    """The label space for `count` classes that scikit-learn has encoded.

    `cross_val_predict` and `VotingClassifier` replace each label by its index among the sorted
    labels. If all the names are known, each numbered class gets its name as a description.
    """
    names, is_none_named = {*space.classes, *space.descriptions}, isinstance(space.none_label, str)
    if is_none_named and len(names) < count:
        names.add(space.none_label)
    if len(names) == count and all(isinstance(name, str) for name in names):
        if list(space.classes) != sorted(space.classes):
            warn(
                f"the label 0 is taken to be {min(names)!r}, as scikit-learn numbers classes in "
                "sorted order; for your own order, pass classes=dict(enumerate(names))"
            )
        numbers = {name: number for number, name in enumerate(sorted(names))}
        words = label_texts(sorted(names - {space.none_label}), use_names, space.descriptions)
        descriptions = {numbers[name]: text for text, (name,) in words}
        none_label = numbers.get(space.none_label, space.none_label)
        return replace(space, classes=(), descriptions=descriptions, none_label=none_label)
    advice = (
        "if scikit-learn encoded them, as cross_val_predict and VotingClassifier do, list the "
        "names in classes="
    )
    if is_none_named:
        warn(f"the labels are the numbers from 0, so none of them means no class; {advice}")
        return replace(space, allow_none=False, none_label=None)
    if use_names and not any(isinstance(name, int) for name in names):
        warn(f"the labels are the numbers from 0, so no class name helps the model; {advice}")
    return space


def stands_among_classes(label: Any, space: LabelSpace) -> bool:
    """Whether the label is of the classes' kind, so that scikit-learn can sort it among them."""
    if isinstance(space.classes[0], str):
        return isinstance(label, str) and bool(label.strip())
    return isinstance(label, int | float) and math.isfinite(label)
