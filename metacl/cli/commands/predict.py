"""The `predict` command."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from metacl.cli.inputs import TextsReader
from metacl.cli.options import TEXTS, Device, ModelPlace, OutputTable
from metacl.errors import InputError


def predict(
    reader: TextsReader,
    model: ModelPlace,
    file: Annotated[Path | None, TEXTS] = None,
    output: OutputTable = None,
    top_k: Annotated[int, Option(min=1, help="How many of the likeliest classes to give.")] = 1,
    threshold: Annotated[
        float,
        Option(
            min=0, max=1, help="The least confidence for a label; with several labels, 0 means 0.5."
        ),
    ] = 0.0,
    explain: Annotated[int, Option(min=0, help="How many nearest examples to give.")] = 0,
    text: Annotated[
        list[str] | None, Option(help="A text to classify, in place of FILE; repeatable.")
    ] = None,
    device: Device = "auto",
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
) -> None:
    """Write the file's rows, each with its prediction and confidence."""
    from metacl.labels.values import as_texts
    from metacl.outputs import LabelsElsewhere, TableOutput
    from metacl.prediction import Predictor
    from metacl.prediction.streaming import answered_rows
    from metacl.tables import Row, Table

    if (file is None) == (not text):
        raise InputError("give either a file, or - for standard input, or --text")
    load = cache(lambda: Predictor.load(model, device))
    if file is None:
        given = [Row(number, [each]) for number, each in enumerate(as_texts(text), 1)]
        table = Table(Path("--text"), ["text"], lambda: iter(given))
    else:
        table = reader.table(file, model, streamed=True)

    def predictions_for(earlier: Table) -> Iterator[str]:
        rows = islice(answered_rows(load(), earlier, threshold=threshold), 1, None)
        return (row[len(earlier.columns)] for row in rows)

    elsewhere = LabelsElsewhere(table, answers_to=predictions_for)
    destination = TableOutput(output, [model, file], elsewhere, "prediction")
    destination.write(answered_rows(load(), table, top_k, threshold, explain, probabilities))
