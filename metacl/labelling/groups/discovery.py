"""From texts to named groups: all of them, or those that a model's classes do not cover."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metacl.labelling.groups.naming import names_of
from metacl.labelling.groups.novelty import LEAST_NOVELTY, Known, novelties
from metacl.labelling.groups.vocabulary import CommonWords
from metacl.labelling.suggestions import as_predictor, stock_embedder
from metacl.labelling.text_pool import key_of
from metacl.labels.values import as_texts
from metacl.numerics import highest_columns, unit_length
from metacl.prediction import Predictor
from metacl.prediction.examples import class_means
from metacl.reading import TEXTS_AT_A_TIME

SAMPLE_SIZE = 6000
_STAND_INS = 10
# An encoder blurs the word that tells two near topics apart, such as a product's name.
_WORD_WEIGHT, _TOLERANCE = 0.7, 0.01
# Beside known classes the groups are coarser, because a tight part of a class would look new.
_BESIDE_CLASSES = 0.0, 0.03
Embed = Callable[[Sequence[str]], np.ndarray]


class Group(NamedTuple):
    """A proposed class.

    Attributes:
        name: a few words that set its texts apart.
        rows: the positions of its texts, the most typical first.
    """

    name: str
    rows: list[int]

    @property
    def size(self) -> int:
        return len(self.rows)


def discover(
    texts: Any, model: Any = None, *, encoder: str | Path | None = None, device: str = "auto"
) -> list[Group]:
    """Group texts into proposed classes, the largest first. It finds their number itself.

    An empty text is in no group. The order of `texts` does not change the groups, and copies of a
    text count only towards a group's size.

    Args:
        model: a fitted `FewShotClassifier`, a `Predictor`, or where one is saved. Then only the
            groups that its classes do not cover are given, the likeliest to be a new class first.
        encoder: a Hugging Face name or a folder, if there is no model.
    """
    texts, predictor = as_texts(texts), as_predictor(model, encoder, device)
    positions = defaultdict(list)
    for position, text in enumerate(texts):
        if text.strip():
            positions[key_of(text)].append(position)
    copies = [positions[key] for key in sorted(positions)]
    distinct = [min(texts[position] for position in own) for own in copies]
    if not distinct:
        return []

    if predictor is None:
        embedder = stock_embedder(encoder, device, distinct[:SAMPLE_SIZE])
        found = find_groups(distinct, lambda some: embedder.embed(some).vectors)
    else:
        chunking, embedder = predictor.chunking, predictor.embedder
        known = known_to(predictor, distinct[:SAMPLE_SIZE])
        found = find_groups(distinct, lambda some: chunking.embed(some, embedder).vectors, known)
    groups = [Group(name, [at for row in rows for at in copies[row]]) for name, rows in found]
    return groups if predictor else sorted(groups, key=lambda group: -group.size)


def find_groups(texts: Sequence[str], embed: Embed, known: Known | None = None) -> list[Group]:
    """`discover` for distinct texts in random order.

    Only the first are clustered. Each text then joins the nearest cluster, so that the embeddings
    of a large file are never held all at once.
    """
    # Imported here, because SciPy and scikit-learn would slow down the start of `suggest`.
    from metacl.labelling.groups.clustering import FEWEST_ROWS, cluster_centres

    sample = embed(texts[:SAMPLE_SIZE])
    centre = sample.mean(0)
    word_weight, tolerance = (_WORD_WEIGHT, _TOLERANCE) if known is None else _BESIDE_CLASSES
    words = CommonWords(texts[:SAMPLE_SIZE], unit_length(sample - centre))

    def points(some: Sequence[str], vectors: np.ndarray) -> np.ndarray:
        parts = unit_length(vectors - centre), word_weight * words.vectors(some)
        return unit_length(np.hstack(parts))

    def place(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cosines = rows @ centres.T
        return cosines.argmax(1), cosines.max(1)

    first = points(texts[:SAMPLE_SIZE], sample)
    centres = cluster_centres(first, tolerance)
    starts = range(SAMPLE_SIZE, len(texts), TEXTS_AT_A_TIME)
    later = (texts[at : at + TEXTS_AT_A_TIME] for at in starts)
    placed = [place(first), *(place(points(some, embed(some))) for some in later)]
    clusters, closeness = map(np.concatenate, zip(*placed, strict=True))
    typical_first = np.lexsort((-closeness, clusters))
    members = np.split(typical_first, np.bincount(clusters).cumsum()[:-1])
    members = [rows for rows in members if (rows < SAMPLE_SIZE).sum() >= FEWEST_ROWS]
    members.sort(key=len, reverse=True)

    sampled = [rows[rows < SAMPLE_SIZE] for rows in members]
    names = names_of([[texts[row] for row in rows] for rows in sampled])
    groups = [Group(name, rows.tolist()) for name, rows in zip(names, members, strict=True)]
    if known is None:
        return groups
    novelty = np.array(novelties([sample[np.sort(rows)] for rows in sampled], known, centre))
    return [groups[at] for at in np.argsort(-novelty) if novelty[at] > LEAST_NOVELTY]


def known_to(model: Predictor, texts: Sequence[str]) -> Known:
    """What the model's classes cover. The texts are needed only if it keeps nothing of them."""
    parts = [rows for rows in (model.examples, model.label_texts) if rows]
    examples = [rows.embeddings[[bool(own) for own in rows.labels]] for rows in parts]
    means = class_means(model.label_space, *parts) if parts else model.class_means
    if means is None:
        # Nothing is kept of its classes, so the texts that it is surest of stand for each.
        answers = model.classify(texts)
        surest = highest_columns(answers.probabilities.T[: len(model.label_space)], _STAND_INS)
        means = unit_length(answers.embeddings[surest].sum(1))
    has_rows = means.any(1)
    return Known(means[has_rows], np.concatenate([means[:0], *examples]))
