"""Texts and labels as Python users pass them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from metacl.classifier.evidence import class_evidence as class_evidence  # its place in release 0.1
from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.joined import members_of
from metacl.errors import InputError, warn
from metacl.prediction.inputs import as_labelled, as_texts
from metacl.text import Source


def as_corpus(texts: Any, labels: Any) -> Corpus:
    """Rows that lack a text or a label are left out, with a warning."""
    return Corpus(*as_labelled(texts, labels)[:2])


def as_sourced_corpus(
    texts: Any, labels: Any, sources: Sequence[Source | None] | None
) -> tuple[Corpus, list[Source | None]]:
    """`as_corpus`, and the source of each row that it keeps."""
    texts = as_texts(texts)
    if sources is not None and len(sources) != len(texts):
        raise InputError(f"there are {len(texts)} texts but {len(sources)} sources")
    texts, labels, rows = as_labelled(texts, labels)
    return Corpus(texts, labels), [None if sources is None else sources[row] for row in rows]


def as_descriptions(descriptions: Any) -> dict[Any, str]:
    """From None, a mapping or a pandas series, without the missing ones."""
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


def warn_of_unknown_script(encoder: Encoder, corpus: Corpus) -> None:
    sample = [text[:1000] for text in corpus.texts[:: 1 + len(corpus) // 500]]
    members = (each for each in members_of(encoder) if isinstance(each, TransformerEncoder))
    if (share := min((each.unknown_share(sample) for each in members), default=0)) > 0.25:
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
