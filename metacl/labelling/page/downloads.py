"""The labels and the predictions as rows for `write_table`, under the input's own columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from metacl.labelling.page.label_store import Answer, labelled
from metacl.labelling.text_pool import Pool, key_of
from metacl.labels import NONE_LABEL, NOT_LABELLED
from metacl.labels.several_labels import SEPARATOR
from metacl.prediction import Predictor
from metacl.prediction.streaming import answered_rows
from metacl.tables import Row


def labelled_rows(pool: Pool, answers: Mapping[str, Answer]) -> Iterator[list[str]]:
    """The header, and one row for each labelled text, in the order of labelling.

    A text that is no longer in the file has only its text and its label.
    """
    table, rows = pool.table, pool.first_rows(answers)
    text_at = table.index(table.text_columns[0])
    yield table.columns
    for key, answer in labelled(answers).items():
        cells = [answer.text if at == text_at else "" for at in range(len(table.columns))]
        yield _with_label(rows[key].cells if key in rows else cells, pool, answer)


def predicted_rows(
    pool: Pool, answers: Mapping[str, Answer], predictor: Predictor
) -> Iterator[list[str]]:
    """The header, and every row of the file with its label, if any, and its prediction."""
    text_of = pool.table.text_reader()

    def rows() -> Iterator[Row]:
        for line, cells in pool.table:
            yield Row(line, _with_label(cells, pool, answers.get(key_of(text_of(cells)))))

    return answered_rows(predictor, replace(pool.table, read_rows=rows))


def _with_label(cells: list[str], pool: Pool, answer: Answer | None) -> list[str]:
    label = ""
    if answer and answer.labels is not NOT_LABELLED:
        label = SEPARATOR.join(answer.labels) or NONE_LABEL
    first, *repeated = pool.label_columns
    new = {first: label, **dict.fromkeys(repeated, "")}
    return [new.get(at, cell) for at, cell in enumerate(cells)]
