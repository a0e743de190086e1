"""Fitting a model's `RequestFinder` to its embedded examples."""

from dataclasses import replace

import numpy as np

from metacl.labels import LabelSpace
from metacl.prediction.examples import Examples, class_means
from metacl.reading import Embedder
from metacl.reading.chunks import Chunking
from metacl.reading.finder import RequestFinder
from metacl.reading.pleasantries import pleasantries_for
from metacl.reading.sentences import sentences_of, size_of

# Examples of over half this many bytes are documents, of which every part may count.
_LARGEST_USUAL_SIZE = 600
# Otherwise the best of an off-topic message's many sentences would often pass for some class.
_LEAST_SCORE_IF_NONE_IS_ALLOWED = 0.25
_MOST_ROWS, _MOST_SENTENCES = 2000, 200


def with_finder(
    chunking: Chunking,
    embedder: Embedder,
    space: LabelSpace,
    examples: Examples,
    label_texts: Examples | None,
    usual_size: float,
) -> Chunking:
    """The chunking with a new finder, if the examples show that requests are short."""
    rows = examples.take([row for row, labels in enumerate(examples.labels) if labels])
    if chunking.most == 1 or not rows or rows.has_spans or usual_size > _LARGEST_USUAL_SIZE:
        return Chunking(chunking.most)
    rows = rows.take(rows.distinct_rows)
    # A sentence of a short example is part of a request, even if it is only "Any idea why?".
    split = [sentences_of(text) for text in rows.texts if size_of(text) <= usual_size]
    sentences = [each.text for own in split if len(own) > 1 for each in own]
    requests = [
        rows.embeddings[:: 1 + len(rows) // _MOST_ROWS],
        embedder.embed(sentences[:: 1 + len(sentences) // _MOST_SENTENCES]).vectors,
        *([label_texts.embeddings] if label_texts else []),
    ]
    classes = class_means(space, rows, label_texts)
    assert classes is not None
    classes = classes[classes.any(1)]
    wrapped = [(text, labels) for text, labels in rows if size_of(text) > 2 * usual_size]
    pleasantries = embedder.embed(pleasantries_for(wrapped)).vectors
    finder = RequestFinder.fit(np.vstack(requests), classes, pleasantries, usual_size)
    if space.allow_none:
        finder = replace(finder, least_score=_LEAST_SCORE_IF_NONE_IS_ALLOWED)
    return Chunking(chunking.most, finder)
