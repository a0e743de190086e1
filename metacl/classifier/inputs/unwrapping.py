"""Taking the greetings, signatures and footers off a task's own examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metacl.classifier.inputs.task import FitTask
from metacl.numerics import unit_length
from metacl.reading import Embedder
from metacl.reading.chunks import Chunking
from metacl.reading.finder import Embed, RequestFinder, usual_size_of
from metacl.reading.pleasantries import pleasantries_for, usual_pleasantries
from metacl.reading.remembering import remembering
from metacl.reading.sentences import sentences_of, size_of

_SHORTEST_WRAPPED, _PROBED_ROWS, _MOST_PROBED_SENTENCES = 120, 10, 24
# Of the reviews and posts in the development sets, about a tenth passes for pleasantries.
_LEAST_SHARE_OF_PLEASANTRIES = 0.3
_MOST_ROWS, _ROUNDS, _SHARPNESS = 1000, 3, 20


def requests_of(task: FitTask, embedder: Embedder, chunking: Chunking) -> tuple[str, ...]:
    """Each example's request. Examples that are not wrapped, such as articles, stay whole."""
    examples = task.examples
    long = [(text, labels) for text, labels in examples if _may_be_wrapped(text)]
    if chunking.most == 1 or examples.has_spans or not long:
        return examples.texts
    once = remembering(embedder)

    def embed(texts: Sequence[str]) -> np.ndarray:
        return once.embed(texts).vectors

    pleasantries = embed(pleasantries_for(long))
    probed = [text for text, _ in long[:: max(1, len(long) // _PROBED_ROWS)]]
    if _share_of_pleasantries(probed, pleasantries, embed) < _LEAST_SHARE_OF_PLEASANTRIES:
        return examples.texts

    rows = examples.take(np.random.default_rng(0).permutation(len(examples))[:_MOST_ROWS].tolist())
    members, names = task.label_space.indicators(rows.labels), task.label_texts
    centre = pleasantries.mean(0)
    named = task.label_space.indicators(names.labels).T @ unit_length(embed(names.texts) - centre)
    best = _best_sentences(rows.texts, members, named, pleasantries, embed)
    classes = unit_length(members.T @ embed(best))
    finder = RequestFinder.fit(embed(best), classes, pleasantries, usual_size_of(best))
    has_seen_all = len(rows) == len(examples)
    searching = replace(chunking, finder=finder)
    return tuple(searching.requests(examples.texts, once if has_seen_all else embedder))


def _may_be_wrapped(text: str) -> bool:
    return size_of(text) >= _SHORTEST_WRAPPED and len(sentences_of(text)) > 1


def _share_of_pleasantries(texts: Sequence[str], pleasantries: np.ndarray, embed: Embed) -> float:
    """How much of the texts is as near a pleasantry as those are to each other."""
    sentences = []
    for text in texts:
        own = sentences_of(text)
        sentences += [each.text for each in own[:: 1 + len(own) // _MOST_PROBED_SENTENCES]]
    centre = pleasantries.mean(0)
    known = unit_length(pleasantries - centre)
    usual = known[: len(usual_pleasantries())]
    second_nearest = np.sort(usual @ usual.T)[:, -2]  # the nearest is itself
    nearest = (unit_length(embed(sentences) - centre) @ known.T).max(1)
    sizes = list(map(size_of, sentences))
    return float(np.average(nearest > np.median(second_nearest), weights=sizes))


def _best_sentences(
    texts: Sequence[str],
    members: np.ndarray,
    named: np.ndarray,
    pleasantries: np.ndarray,
    embed: Embed,
) -> list[str]:
    """Each text's sentence that is most like its class's other rows, and least like a pleasantry.

    Which sentences stand for the other rows is found in the same way, so this takes a few rounds.

    Args:
        members: [N, C] 1 for each class of a row.
        named: [C, D] the directions of the classes' names, from the mean pleasantry.
    """
    split = [
        [each.text for each in sentences_of(text)] if _may_be_wrapped(text) else [text]
        for text in texts
    ]
    centre, counts = pleasantries.mean(0), list(map(len, split))
    points = unit_length(embed([sentence for own in split for sentence in own]) - centre)
    politeness = (points @ unit_length(pleasantries - centre).T).max(1)
    row_of, starts = np.repeat(np.arange(len(texts)), counts), np.cumsum([0, *counts[:-1]])
    scores = -politeness
    for _ in range(_ROUNDS):
        weights = np.exp(_SHARPNESS * scores)
        requests = unit_length(np.add.reduceat(weights[:, None] * points, starts))
        own_share = members.sum(1, keepdims=True) * requests
        others = unit_length(members @ (members.T @ requests + named) - own_share)
        scores = (points * others[row_of]).sum(1) - politeness
    by_row = np.split(scores, starts[1:])
    return [own[found.argmax()] for own, found in zip(split, by_row, strict=True)]
