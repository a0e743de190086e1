"""Predictions for a table of any length, row by row."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

from metacl.labels import NOT_LABELLED
from metacl.prediction.answers import Prediction
from metacl.prediction.predictor import Predictor
from metacl.tables import Table, TypedCell
from metacl.tables.cells import as_cell

_CHARACTERS_AT_A_TIME = 20_000_000


def answered_rows(
    predictor: Predictor,
    table: Table,
    top_k: int = 1,
    threshold: float = 0.0,
    explain: int = 0,
    probabilities: bool = False,
) -> Iterator[list[str]]:
    """The header, then each input row with its predictions; these are empty if it has no text.

    A prediction whose confidence is below `threshold`, or below the model's own, is left empty too.
    The rows are for `write_table`, which keeps numbers as numbers where the format can.
    """
    space, top_k = predictor.label_space, min(top_k, len(predictor.classes))
    if explain:
        explain = min(explain, len(predictor.require_examples("--explain")))
    added = [
        "prediction",
        "confidence",
        *chain.from_iterable(space.ranking_columns(top_k).values()),
        *(["abstained"] if predictor.threshold else []),
        *(["none_probability"] if space.allow_none else []),
        *(f"probability_{label}" for label in space.classes if probabilities),
        *(f"example{suffix}{end}" for suffix in _suffixes(explain) for end in ("", "_label")),
    ]
    text_of = table.text_reader()
    yield [*renamed_columns(table.columns, added), *added]
    waiting: deque[list[str]] = deque()

    def batches() -> Iterator[list[str]]:
        for part in _parts(table, predictor.texts_at_a_time):
            waiting.extend(part)
            yield list(map(text_of, part))

    for prediction in predictor.classify_each(batches()):
        answers = _answers(prediction, top_k, threshold)
        for answer, chances in zip(answers, prediction.probabilities, strict=True):
            answer += map(_confidence, chances[len(space) :].tolist())
            answer += map(_confidence, chances[: len(space)].tolist() if probabilities else [])
        if explain and predictor.examples:
            nearest = predictor.examples.nearest(prediction.embeddings, explain)
            for answer, examples in zip(answers, nearest, strict=True):
                for text, labels, _ in examples:
                    answer += [text, space.answer(labels)]
        for answer, is_empty in zip(answers, prediction.is_empty, strict=True):
            yield [*waiting.popleft(), *map(as_cell, [None] * len(added) if is_empty else answer)]


def _answers(prediction: Prediction, top_k: int, threshold: float) -> list[list[Any]]:
    """For each text: its label and confidence, then those of the runners-up."""
    space, answers = prediction.label_space, []
    confidences = space.confidences(prediction.probabilities, threshold).tolist()
    ranks, rankings = space.ranking_columns(top_k), prediction.top_k(top_k)
    decisions = prediction.decisions(threshold)
    for labels, confidence, ranking in zip(decisions, confidences, rankings, strict=True):
        answer = [space.answer(labels), _confidence(confidence)]
        for other, chance in (ranking[rank] for rank in ranks):
            answer += [other, _confidence(chance)]
        if prediction.least_confidence:
            answer.append(labels is NOT_LABELLED)
        answers.append(answer)
    return answers


def _parts(table: Table, most_rows: int) -> Iterator[list[list[str]]]:
    part: list[list[str]] = []
    characters = 0
    for row in table:
        part.append(row.cells)
        characters += sum(map(len, row.cells))
        if len(part) == most_rows or characters > _CHARACTERS_AT_A_TIME:
            yield part
            part, characters = [], 0
    yield part


def _suffixes(how_many: int) -> list[str]:
    return ["" if number == 1 else f"_{number}" for number in range(1, how_many + 1)]


def renamed_columns(columns: list[str], added: list[str]) -> list[str]:
    """Prefix `input_` to each input column whose name clashes with an added column."""
    taken, renamed = {*columns, *added}, {}
    for name in set(added).intersection(columns):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] = f"input_{renamed[name]}"
    return [renamed.get(name, name) for name in columns]


def _confidence(chance: float) -> str:
    return TypedCell(f"{chance:.4f}", round(chance, 4))
