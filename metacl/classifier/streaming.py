"""Predictions for a table of any length, as rows of CSV."""

from collections.abc import Iterator
from typing import Any

from metacl.classifier.embedding import TEXTS_AT_A_TIME
from metacl.classifier.model import Model
from metacl.data import spans_of
from metacl.data.tables import Table, spreadsheet_safe
from metacl.encoders.base import warn_of_cut_texts

_CHARACTERS_AT_A_TIME = 20_000_000


def predicted_rows(
    model: Model,
    table: Table,
    text_column: str = "text",
    top_k: int = 1,
    threshold: float = 0.0,
    explain: int = 0,
) -> Iterator[list[str]]:
    """The header, then each input row with its predictions; these are empty if it has no text.

    A prediction whose confidence is below `threshold` is left empty too: none of these.
    """
    top_k, explain = min(top_k, len(model.classes)), min(explain, len(model.examples))
    added = [
        *(
            f"{name}{suffix}"
            for suffix in _suffixes(top_k)
            for name in ("prediction", "confidence")
        ),
        *(f"example{suffix}{end}" for suffix in _suffixes(explain) for end in ("", "_label")),
    ]
    column = table.index(text_column)
    yield _as_text([*_renamed(table.columns, added), *added])
    for part in _parts(table):
        texts = [t if spans_of(t) else t.strip() for t in (cells[column] for cells in part)]
        distinct = list(dict.fromkeys(filter(None, texts)))
        embeddings = model.embed(distinct)
        rankings = model.ranking(embeddings, top_k)
        reasons = model.nearest(embeddings, explain) if explain else [[]] * len(distinct)
        answers = {"": [""] * len(added)}
        for text, ranking, examples in zip(distinct, rankings, reasons, strict=True):
            answer = [cell for label, chance in ranking for cell in (label, f"{chance:.4f}")]
            if ranking[0][1] < threshold:
                answer[0] = ""
            answers[text] = answer + [cell for example in examples for cell in example[:2]]
        for cells, text in zip(part, texts, strict=True):
            yield _as_text(cells + answers[text])
    warn_of_cut_texts(model.encoder)


def _parts(table: Table) -> Iterator[list[list[str]]]:
    part: list[list[str]] = []
    characters = 0
    for row in table:
        part.append(row.cells)
        characters += sum(map(len, row.cells))
        if len(part) == TEXTS_AT_A_TIME or characters > _CHARACTERS_AT_A_TIME:
            yield part
            part, characters = [], 0
    yield part


def _suffixes(how_many: int) -> list[str]:
    return ["" if number == 1 else f"_{number}" for number in range(1, how_many + 1)]


def _renamed(columns: list[str], added: list[str]) -> list[str]:
    """An input column that has the name of one of ours, as in an earlier output, gives way."""
    names = []
    for name in columns:
        if name in added:
            while name in added or name in columns or name in names:
                name = f"input_{name}"
        names.append(name)
    return names


def _as_text(cells: list[Any]) -> list[str]:
    return [spreadsheet_safe(str(cell)) for cell in cells]
