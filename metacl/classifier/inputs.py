"""Texts and labels as Python users pass them, and what a class's name can add."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.encoders import Encoder, TransformerEncoder
from metacl.errors import InputError, warn


def as_texts(values: Any) -> list[str]:
    """From a list, an array, a column or a table of one column. A missing value is empty."""
    texts = _as_list(values, "texts")
    for text in texts:
        if not isinstance(text, str) and not _is_missing(text):
            raise InputError(f"texts must be strings, not {type(text).__name__} ({text!r:.40})")
    return [text if isinstance(text, str) else "" for text in texts]


def as_corpus(texts: Any, labels: Any) -> Corpus:
    """Rows that lack a text or a label are left out, with a warning."""
    texts, labels = as_texts(texts), [plain(label) for label in _as_list(labels, "labels")]
    if len(texts) != len(labels):
        raise InputError(f"there are {len(texts)} texts but {len(labels)} labels")
    if not all(isinstance(label, Hashable) for label in labels):
        raise InputError("give each text one label, not a list of them")
    rows = [i for i, text in enumerate(texts) if text.strip() and not _is_missing(labels[i])]
    if len(rows) < len(texts):
        warn(f"left out {len(texts) - len(rows)} row(s) with no text or no label")
    return Corpus([texts[row] for row in rows], [labels[row] for row in rows])


def as_descriptions(descriptions: Any) -> dict[Any, str]:
    """From None, a mapping or a pandas series, without the missing ones."""
    given = {} if descriptions is None else dict(descriptions)
    pairs = zip(map(plain, given), as_texts(list(given.values())), strict=True)
    return {label: words for label, words in pairs if words.strip()}


def warn_of_unknown_script(encoder: Encoder, corpus: Corpus) -> None:
    sample = [text[:1000] for text in corpus.texts[:: 1 + len(corpus) // 500]]
    if isinstance(encoder, TransformerEncoder) and (share := encoder.unknown_share(sample)) > 0.25:
        warn(
            f"the encoder does not know {share:.0%} of these texts' tokens; try --encoder "
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        )


def sorted_classes(corpus: Corpus) -> list[Any]:
    if len(corpus.classes) < 2:
        raise InputError(f"a classifier needs 2 classes or more, not {len(corpus.classes)}")
    if not any(all(isinstance(c, kind) for c in corpus.classes) for kind in (str, int | float)):
        raise InputError("labels must be all strings or all numbers")
    return sorted(corpus.classes)


def warn_of_conflicts(corpus: Corpus) -> None:
    labels_of = defaultdict(set)
    for text, label in corpus:
        labels_of[" ".join(text.casefold().split()), getattr(text, "spans", ())].add(label)
    if conflicts := [(text, labels) for (text, _), labels in labels_of.items() if len(labels) > 1]:
        text, labels = conflicts[0]
        warn(
            f"{len(conflicts)} text(s) appear with conflicting labels, such as {text[:60]!r} with "
            + " and ".join(map(repr, sorted(labels)[:5]))
        )


def class_evidence(
    classes: Sequence[Any], use_names: bool, descriptions: Mapping[Any, str]
) -> Corpus:
    """The names that are words, and the descriptions, each as one more example of its class.

    A name is not words if it has no two letters in a row (P17, 3) or differs from another only in
    its digits (label_1, label_2).
    """
    names = {label: _spelled_out(label) for label in classes if isinstance(label, str)}
    letters = {label: re.sub(r"[\d\s]", "", name) for label, name in names.items()}
    shared = Counter(letters.values())
    pairs = [
        (name, label)
        for label, name in names.items()
        if use_names and shared[letters[label]] == 1 and _WORD.search(name)
    ]
    pairs += [(descriptions[c], c) for c in classes if c in descriptions]
    return Corpus([text for text, _ in pairs], [label for _, label in pairs])


# Two letters, or one of a script in which that is a word.
_WORD = re.compile(r"[^\W\d]{2}|[\u0900-\u0dff\u3040-\u9fff\uac00-\ud7af]")


def _spelled_out(label: str) -> str:
    return re.sub(r"[_./\-\s]+|(?<=[a-z])(?=[A-Z])", " ", label).strip()


def _as_list(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(f"pass a list of {what}, not one {type(values).__name__}")
    if getattr(values, "ndim", 1) == 1:
        return list(values)
    if values.shape[1:] != (1,):
        raise InputError(f"pass one column of {what}, not a table of shape {values.shape}")
    return list(np.asarray(values, dtype=object)[:, 0])


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value
