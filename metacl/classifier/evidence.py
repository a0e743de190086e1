"""Class names and descriptions, which count as further examples of their classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.data import Corpus
from metacl.data.tasks import NAME_TEMPLATES, names_in_words
from metacl.prediction import Embedder, Examples
from metacl.prediction.arrays import unit_length
from metacl.prediction.chunks import Chunking
from metacl.prediction.predictor import warn_of_cut_texts
from metacl.prediction.unreadable import UnreadableTexts


def class_evidence(
    classes: Sequence[Any],
    use_names: bool,
    descriptions: Mapping[Any, str],
    bare_answers: bool = True,
) -> Corpus:
    """The class names that are words, and then the descriptions, as labelled texts.

    With `bare_answers`, names such as Yes and No count as words.
    """
    names = names_in_words(classes, bare_answers) if use_names else {}
    pairs = [(name, label) for label, name in names.items()]
    pairs += [(descriptions[label], label) for label in classes if label in descriptions]
    return Corpus([text for text, _ in pairs], [label for _, label in pairs])


def embed_examples(examples: Examples, embedder: Embedder, chunking: Chunking) -> Examples:
    """The examples with their embeddings. Warns of texts that were cut or could not be read."""
    embeddings, was_cut = chunking.embed(examples.texts, embedder)
    warn_of_cut_texts(int(was_cut.sum()), embedder, chunking)
    UnreadableTexts(embedder).count(examples.texts).warn()
    return replace(examples, embeddings=embeddings)


def embed_evidence(
    embed: Callable[[list[str]], np.ndarray],
    evidence: Corpus,
    descriptions: Mapping[Any, str],
    in_sentences: bool,
) -> np.ndarray:
    """Unit embeddings [M, D] of the class names and descriptions.

    With `in_sentences`, a name is put into each of `NAME_TEMPLATES`, and those are averaged.
    """
    if not (in_sentences and evidence):
        return embed(evidence.texts)
    sentences = [
        text if text == descriptions.get(label) else template.format(text)
        for text, label in evidence
        for template in NAME_TEMPLATES
    ]
    rows = {text: row for row, text in enumerate(dict.fromkeys(sentences))}
    embeddings = embed(list(rows))[[rows[text] for text in sentences]]
    return unit_length(embeddings.reshape(-1, len(NAME_TEMPLATES), embeddings.shape[1]).mean(1))
