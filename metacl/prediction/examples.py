"""The rows that a model was fitted on."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from metacl.labels import NOT_LABELLED, Labels, LabelSpace, TextRow
from metacl.numerics import highest_columns, unit_length
from metacl.text import Source, SpannedText, comparable, spans_of

_COSINES_AT_A_TIME = 2**22


class HeldOutPrediction(NamedTuple):
    """A row's leave-one-out prediction, its confidence, and the probability of its own labels."""

    labels: Labels
    confidence: float
    own_label_probability: float


def held_out_predictions(
    space: LabelSpace, probabilities: np.ndarray, truths: Sequence[Labels]
) -> list[HeldOutPrediction]:
    """From leave-one-out probabilities [N, C] for rows whose labels are `truths`."""
    confidences = space.confidences(probabilities).tolist()
    chances = space.chances_of(probabilities, truths).tolist()
    decisions: list[Any] = space.decide(probabilities)  # with no threshold, it never abstains
    return list(map(HeldOutPrediction, decisions, confidences, chances))


@dataclass(frozen=True, eq=False)
class Examples:
    """Texts with their labels and embeddings. Iterating yields (text, labels).

    Attributes:
        labels: each row's `Labels`; `NOT_LABELLED` in a model's unlabelled texts.
        embeddings: [N, D] at length 1.
        ids: a number for each row, which it keeps when rows are added or removed.
        sources: where each row was read, if it came from a file.
        held_out: for each row, its prediction by the other rows, if they could give one.
        next_id: the id for the next new row, so that a removed row's id is never used again.
        weights: how much each row counts, if they were given.
    """

    texts: tuple[str, ...]
    labels: tuple[Any, ...]
    embeddings: np.ndarray
    ids: tuple[int, ...]
    sources: tuple[Source | None, ...]
    held_out: tuple[HeldOutPrediction | None, ...]
    next_id: int
    weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        columns = self.texts, self.labels, self.embeddings, self.ids, self.sources, self.held_out
        if len(set(map(len, columns))) > 1:
            raise ValueError("its texts, labels and embeddings differ in number")

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        labels: Sequence[Any],
        embeddings: np.ndarray | None = None,
    ) -> Self:
        """New rows, with ids from 0. Until they are embedded, the embeddings have no columns."""
        if embeddings is None:
            embeddings = np.empty((len(texts), 0), dtype=np.float32)
        count, nothing = len(texts), (None,) * len(texts)
        ids = tuple(range(count))
        return cls(tuple(texts), tuple(labels), embeddings, ids, nothing, nothing, count)

    @classmethod
    def from_rows(cls, rows: Sequence[TextRow], next_id: int = 0) -> Self:
        """Rows that have an id keep it. The others get new ones, from `next_id` at the lowest."""
        next_id = max([next_id, *(row.id + 1 for row in rows if row.id is not None)])
        new_ids = itertools.count(next_id)
        ids = tuple(next(new_ids) if row.id is None else row.id for row in rows)
        weights = tuple(row.weight for row in rows)
        return replace(
            cls.of([row.text for row in rows], [row.labels for row in rows]),
            ids=ids,
            sources=tuple(row.source for row in rows),
            next_id=next(new_ids),
            weights=weights if set(weights) - {1} else None,
        )

    def rows(self) -> list[TextRow]:
        weights = self.weights or [1.0] * len(self)
        return list(map(TextRow, self.texts, self.labels, self.sources, weights, self.ids))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def classes(self) -> set[Any]:
        """The classes that have a row here."""
        return {label for labels in self.labels for label in labels}

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return zip(self.texts, self.labels, strict=True)

    @cached_property
    def has_spans(self) -> bool:
        return any(map(spans_of, self.texts))

    @property
    def row_weights(self) -> np.ndarray:
        """[N]"""
        return np.array(self.weights or [1] * len(self), dtype=np.float32)

    @property
    def first_copies(self) -> np.ndarray:
        """[N] the first row with each row's label and text, whatever its case and spacing.

        A head counts duplicate rows once, or a held-out row would be predicted from its own copy.
        """
        first_of: dict[tuple[str, Any], int] = {}
        keys = ((comparable(text), label) for text, label in self)
        return np.array([first_of.setdefault(key, row) for row, key in enumerate(keys)], int)

    @property
    def distinct_rows(self) -> list[int]:
        """The positions of the rows that are no copy of an earlier one."""
        return np.unique(self.first_copies).tolist()

    def extended(self, new: "Examples") -> "Examples":
        """These rows and then the new ones, which get the next ids."""
        rows = [*self.rows(), *(row._replace(id=None) for row in new.rows())]
        return replace(
            Examples.from_rows(rows, self.next_id),
            embeddings=np.concatenate([self.embeddings, new.embeddings]),
            held_out=self.held_out + new.held_out,
        )

    def take(self, rows: Sequence[int]) -> Self:
        """The rows at these positions, with their ids."""
        columns: dict[str, Any] = {}
        for name in ("texts", "labels", "ids", "sources", "held_out", "weights"):
            if column := getattr(self, name):
                columns[name] = tuple(column[row] for row in rows)
        return replace(self, embeddings=self.embeddings[list(rows)], **columns)

    def nearest(self, embeddings: np.ndarray, count: int) -> list[list[tuple[str, Any, float]]]:
        """For each of [N, D], the nearest examples as (text, labels, cosine)."""
        found = []
        step = max(1, _COSINES_AT_A_TIME // max(1, len(self)))
        for start in range(0, len(embeddings), step):
            cosines = embeddings[start : start + step] @ self.embeddings.T
            for own, rows in zip(cosines, highest_columns(cosines, count).tolist(), strict=True):
                found.append([(self.texts[r], self.labels[r], float(own[r])) for r in rows])
        return found

    def to_json(self) -> dict[str, Any]:
        """Everything but the embeddings."""
        return {
            "ids": self.ids,
            "texts": self.texts,
            "labels": [None if labels is NOT_LABELLED else labels for labels in self.labels],
            "spans": [spans_of(text) for text in self.texts] if self.has_spans else None,
            "sources": self.sources,
            "held_out": self.held_out,
            "next_id": self.next_id,
            "weights": self.weights,
        }

    @classmethod
    def from_json(cls, columns: dict[str, Any], embeddings: np.ndarray) -> Self:
        texts = zip(columns["texts"], columns["spans"] or [()] * len(embeddings), strict=True)
        return cls(
            tuple(SpannedText(text, spans) if spans else text for text, spans in texts),
            tuple(NOT_LABELLED if each is None else tuple(each) for each in columns["labels"]),
            embeddings,
            tuple(columns["ids"]),
            tuple(each and Source(*each) for each in columns["sources"]),
            tuple(
                each and HeldOutPrediction(tuple(each[0]), *each[1:])
                for each in columns["held_out"]
            ),
            columns["next_id"],
            tuple(columns["weights"] or ()) or None,
        )


def class_means(space: LabelSpace, *parts: Examples | None) -> np.ndarray | None:
    """[C, D] the direction of each class's rows, or None if there are no rows."""
    sums = [space.indicators(rows.labels).T @ rows.embeddings for rows in parts if rows]
    return unit_length(np.sum(sums, axis=0)) if sums else None
