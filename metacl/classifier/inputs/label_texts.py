"""Class names and descriptions, which count as further examples of their classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.data.tasks import NAME_TEMPLATES, names_in_words
from metacl.numerics import unit_length
from metacl.prediction import Examples


def label_texts(
    classes: Sequence[Any], use_names: bool, descriptions: Mapping[Any, str]
) -> Examples:
    """The class names that are words, and then the descriptions, as labelled texts."""
    names = names_in_words(classes) if use_names else {}
    described = {label: descriptions[label] for label in classes if label in descriptions}
    labels = [(label,) for label in (*names, *described)]
    return Examples.of([*names.values(), *described.values()], labels)


def embed_label_texts(
    rows: Examples, descriptions: Mapping[Any, str], embed: Callable[[list[str]], np.ndarray]
) -> Examples:
    """The rows with their unit embeddings. A name's is its mean over the `NAME_TEMPLATES`."""
    sentences = [
        text if text == descriptions.get(label) else template.format(text)
        for text, (label,) in rows
        for template in NAME_TEMPLATES
    ]
    positions = {text: row for row, text in enumerate(dict.fromkeys(sentences))}
    embeddings = embed(list(positions))[[positions[text] for text in sentences]]
    by_row = embeddings.reshape(len(rows), len(NAME_TEMPLATES), embeddings.shape[1])
    return replace(rows, embeddings=unit_length(by_row.mean(1)))
