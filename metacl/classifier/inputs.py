"""A fit's texts, labels and classes, as Python users pass them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

# For compatibility with release 0.1.
from metacl.classifier.evidence import class_evidence as class_evidence
from metacl.data import Corpus
from metacl.data.corpus import MAX_CLASSES, plain
from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.joined import members_of
from metacl.encoders.pretrained import MULTILINGUAL_MINILM
from metacl.errors import InputError, warn
from metacl.prediction import Examples, LabelSpace
from metacl.prediction.inputs import as_labelled, as_texts, labelled_only
from metacl.prediction.labels import classes_in
from metacl.text import Source, comparable


class GivenRows(NamedTuple):
    """The labelled rows, not yet embedded; the unlabelled texts; and a count of empty rows."""

    examples: Examples
    unlabelled: list[str]
    without_text: int


def as_rows(
    texts: Any,
    labels: Any,
    sources: Sequence[Source | None] | None = None,
    weights: Any = None,
    **meaning: Any,
) -> GivenRows:
    """Sort rows into labelled, unlabelled and empty. Rows of weight 0 are dropped.

    `meaning` holds the keyword arguments of `labelled_only`.
    """
    texts = as_texts(texts)
    if sources is not None and len(sources) != len(texts):
        raise InputError(f"there are {len(texts)} texts but {len(sources)} sources")
    found = labelled_only(texts, labels, **meaning)
    own_sources = None if sources is None else [sources[row] for row in found.rows]
    examples = Examples.of(found.texts, found.labels, None, own_sources)
    if weights is not None and examples:
        own = _as_weights(weights, len(texts))[found.rows]
        if not own.any():
            raise InputError("every labelled row has a sample_weight of 0")
        examples = replace(examples, weights=tuple((own / own[own > 0].mean()).tolist()))
        examples = examples.take(np.flatnonzero(own).tolist())
    labelled = set(found.rows)
    others = [text for row, text in enumerate(texts) if row not in labelled]
    unlabelled = [text for text in others if text.strip()]
    return GivenRows(examples, unlabelled, len(others) - len(unlabelled))


def as_corpus(texts: Any, labels: Any) -> Corpus:
    """Rows that lack a text or a label are left out, with a warning."""
    return Corpus(*as_labelled(texts, labels)[:2])


def as_descriptions(descriptions: Any) -> dict[Any, str]:
    """{label: description} from None, a mapping or a pandas series, without the empty ones."""
    try:
        given = {} if descriptions is None else dict(descriptions)
        if getattr(descriptions, "ndim", 1) == 2 and hasattr(descriptions, "columns"):
            raise TypeError("a data frame would give its columns as the labels")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"descriptions must map labels to words, and not be a {type(descriptions).__name__}; "
            "metacl.data.files.read_descriptions reads them from a file"
        ) from error
    pairs = zip(map(plain, given), as_texts(list(given.values())), strict=True)
    return {label: words for label, words in pairs if words.strip()}


def as_classes(classes: Any) -> dict[Any, str]:
    """{label: description or ""} from None, a list of labels, or a mapping to descriptions."""
    if classes is None:
        return {}
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError(
            "classes must be a list of labels, or map labels to descriptions; "
            "metacl.data.files.read_classes reads them from a file"
        )
    described = as_descriptions(classes) if isinstance(classes, Mapping) else {}
    return {label: described.get(label, "") for label in map(plain, classes)}


def sorted_classes(corpus: Corpus) -> list[Any]:
    return checked_classes(corpus.classes, fewest=2)


def checked_classes(labels: Iterable[Any], fewest: int) -> list[Any]:
    """The distinct labels, sorted. Raises if they are too few, too many or of mixed types."""
    classes = set(labels)
    if len(classes) < fewest:
        raise InputError(f"a classifier needs 2 classes or more, not {len(classes)}")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes):,} classes are past the limit of {MAX_CLASSES:,}")
    if not any(all(isinstance(c, kind) for c in classes) for kind in (str, int | float)):
        raise InputError("labels must be all strings or all numbers")
    return sorted(classes)


def refuse_continuous(labels: Sequence[Any]) -> None:
    """Refuse labels that look continuous.

    Fractions that repeat, such as half stars, are allowed.
    """
    fractions = [label for label in labels if isinstance(label, float) and not label.is_integer()]
    if fractions and len(set(labels)) > len(labels) / 2:
        raise InputError(
            f"the labels look continuous, such as {fractions[0]!r}, and a classifier needs "
            "classes; bin them, or pass them as strings"
        )


def with_classes_of(examples: Examples, space: LabelSpace, also: Iterable[Any]) -> LabelSpace:
    """The label space, with the examples' classes and those in `also` as its classes."""
    named = {label for labels in examples.labels for label in classes_in(labels)}
    classes = checked_classes({*named, *also}, fewest=1 if space.allow_none and examples else 2)
    return replace(space, classes=tuple(classes))


def warn_of_unknown_script(encoder: Encoder, corpus: Any) -> None:
    """Warn if over a quarter of the tokens in `corpus.texts` are unknown to every encoder."""
    texts = corpus.texts
    sample = [text[:1000] for text in texts[:: 1 + len(texts) // 500]]
    members = (each for each in members_of(encoder) if isinstance(each, TransformerEncoder))
    if (share := min((each.unknown_share(sample) for each in members), default=0)) > 0.25:
        warn(
            f"the encoder does not know {share:.0%} of these texts' tokens; try --encoder "
            + MULTILINGUAL_MINILM
        )


def warn_of_conflicts(rows: Iterable[tuple[str, Any]]) -> None:
    labels_of = defaultdict(set)
    for text, label in rows:
        labels_of[comparable(text)].add(label)
    if conflicts := [(text, labels) for text, labels in labels_of.items() if len(labels) > 1]:
        text, labels = conflicts[0]
        warn(
            f"{len(conflicts)} text(s) appear with conflicting labels, such as {text[:60]!r} with "
            + " and ".join(map(repr, sorted(labels, key=str)[:5]))
        )


def warn_if_several_labels(classes: Sequence[Any]) -> None:
    if joined := [label for label in classes if isinstance(label, str) and ";" in label.strip(";")]:
        warn(
            f"labels such as {joined[0][:60]!r} look like several in one, and each such "
            "combination is taken as a class; for several labels a row, use --multi-label"
        )


def _as_weights(weights: Any, count: int) -> np.ndarray:
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}") from error
    if values.shape != (count,) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"sample_weight must be {count} numbers, each finite and at least 0")
    return values
