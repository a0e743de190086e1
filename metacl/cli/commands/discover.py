"""The `discover` command."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from metacl.cli.inputs import TextsReader
from metacl.cli.options import Device, Encoder, UnlabelledFile
from metacl.errors import InputError
from metacl.text import comparable, inert

if TYPE_CHECKING:
    from metacl.labelling import Group

_ADDED = ["group", "group_name"]
_TYPICAL_ROWS, _LONGEST_LINE = 3, 100


def discover(
    reader: TextsReader,
    file: UnlabelledFile,
    output: Annotated[
        Path, Option("-o", "--output", help="A file, in the format that its name ends in.")
    ],
    model: Annotated[
        str | None, Option(help="Give only the groups that this model's classes do not cover.")
    ] = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Group unlabelled rows into proposed classes, and write each row with its group."""
    from metacl import labelling
    from metacl.outputs import LabelsElsewhere, TableOutput
    from metacl.prediction import Predictor
    from metacl.prediction.streaming import renamed_columns
    from metacl.tables.cells import as_cell
    from metacl.tables.writing import is_stream

    if model and encoder:
        raise InputError("give --model or --encoder, not both")
    table = reader.table(file, model)
    destination = TableOutput(output, [file, model, encoder], LabelsElsewhere(table), _ADDED[0])
    rows = [row.cells for row in table]
    texts = list(map(table.text_reader(), rows))
    if not any(texts):
        raise InputError(f"{table.path}: no row has a text")

    known = Predictor.load(model, device) if model else None
    groups = labelling.discover(texts, known, encoder=encoder, device=device)
    added = [("", "")] * len(rows)
    for number, group in enumerate(groups, 1):
        cells = as_cell(number), group.name
        for row in group.rows:
            added[row] = cells
    header = [*renamed_columns(table.columns, _ADDED), *_ADDED]
    destination.write(chain([header], ([*a, *b] for a, b in zip(rows, added, strict=True))))

    kind = "group(s) that the model's classes do not cover" if model else "group(s)"
    grouped = sum(group.size for group in groups)
    summary = f"{len(groups):,} {kind}, with {grouped:,} of {len(rows):,} rows"
    for line in [*described(groups, texts), summary]:
        print(line, file=sys.stderr if is_stream(output) else sys.stdout)


def described(groups: Sequence["Group"], texts: Sequence[str]) -> Iterator[str]:
    """Lines that are safe for a terminal: each group's number, name, size and typical texts."""
    for number, group in enumerate(groups, 1):
        yield inert(f"{number}. {group.name} ({group.size:,} rows)")
        typical: dict[str, str] = {}
        for row in group.rows:
            typical.setdefault(comparable(texts[row]), " ".join(texts[row].split()))
            if len(typical) == _TYPICAL_ROWS:
                break
        for text in typical.values():
            yield inert(f"     {text[:_LONGEST_LINE]}{'…' if len(text) > _LONGEST_LINE else ''}")
