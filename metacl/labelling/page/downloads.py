"""The labels and the predictions as rows for `write_table`, under the input's own columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from metacl.labelling.page.label_store import Answer, labelled
from metacl.labelling.text_pool import Pool, key_of
from metacl.labels import NONE_LABEL, NOT_LABELLED
from metacl.prediction import Predictor
from metacl.prediction.streaming import answered_rows
from metacl.tables import Row


def labelled_rows(pool: Pool, answers: Mapping[str, Answer]) -> Iterator[list[str]]:
    """The header, and one row for each labelled text, in the order of labelling.

    A text that is no longer in the file has only its text and its label.
    """
    keys = list(labelled(answers))
    table = replace(pool.table, columns=pool.columns)
    text_at, label_at = table.index(pool.text_columns[0]), table.index(pool.label_column)
    yield table.columns
    for key, cells in zip(keys, pool.rows_of(keys), strict=True):
        if not cells:
            cells = [""] * len(table.columns)
            cells[text_at] = answers[key].text
        cells[label_at] = _cell(answers[key])
        yield cells


def predicted_rows(
    pool: Pool, answers: Mapping[str, Answer], predictor: Predictor
) -> Iterator[list[str]]:
    """The header, and every row of the file with its label, if any, and its prediction."""
    text_of, columns = pool.table.text_reader(), pool.columns

    def rows() -> Iterator[Row]:
        label_at = table.index(pool.label_column)
        for line, cells in pool.table:
            cells = [*cells, ""][: len(columns)]
            cells[label_at] = _cell(answers.get(key_of(text_of(cells))))
            yield Row(line, cells)

    table = replace(pool.table, columns=columns, read_rows=rows)
    return answered_rows(predictor, table)


def _cell(answer: Answer | None) -> str:
    if answer is None or answer.labels is NOT_LABELLED:
        return ""
    return ";".join(answer.labels) or NONE_LABEL
