"""The commands that ask a model for its answers."""

import csv
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metacl.cli.options import AsJson, Encoding, LabelColumn, LabelledFile, ModelPlace, TextColumn
from metacl.cli.terminal import inert
from metacl.errors import InputError


def predict(
    model: ModelPlace,
    file: Annotated[Path, Argument(help="CSV, TSV, JSON lines, JSON or xlsx.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="A CSV file; by default standard output.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="How many of the likeliest classes to give.")] = 1,
    threshold: Annotated[
        float, Option(min=0, max=1, help="Leave a prediction empty below this confidence.")
    ] = 0.0,
    explain: Annotated[int, Option(min=0, help="How many nearest examples to give.")] = 0,
    text_column: TextColumn = "text",
    encoding: Encoding = None,
) -> None:
    """Write the file as CSV, with each row's prediction and confidence."""
    from metacl.data.files import open_texts
    from metacl.storage import atomic, refuse_to_replace

    table = open_texts(file, text_column, encoding)
    if output:
        refuse_to_replace(output, file)
    if output and output.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".tsv"):
        raise InputError(f"predictions are written as CSV, so {output} should end in .csv")

    from metacl.prediction import Predictor
    from metacl.prediction.streaming import predicted_rows

    rows = predicted_rows(Predictor.load(model), table, text_column, top_k, threshold, explain)
    if output:
        with atomic(output) as draft, draft.open("w", encoding="utf-8", newline="") as written:
            csv.writer(written).writerows(rows)
    elif sys.stdout.isatty():
        csv.writer(sys.stdout).writerows(map(inert, row) for row in rows)
    else:
        csv.writer(sys.stdout).writerows(rows)


def evaluate(
    model: ModelPlace,
    file: LabelledFile,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
) -> None:
    """Give accuracy, macro-F1, each class's figures and the most confused pairs."""
    from metacl.data import read_corpus
    from metacl.prediction import Predictor

    corpus = read_corpus(file, text_column, label_column, encoding)
    result = Predictor.load(model).evaluate(corpus.texts, corpus.labels)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(
        f"accuracy {result.accuracy:.1%} ± {100 * result.ci95:.1f} on {result.rows:,} rows, "
        f"macro-F1 {result.macro_f1:.1%}, calibration error {result.calibration_error:.3f}\n\n"
        "precision  recall      F1    rows  class, the worst first"
    )
    for each in result.classes:
        figures = "{precision:9.1%} {recall:7.1%} {f1:7.1%} {rows:7,}".format_map(each)
        print(f"{figures}  {inert(each['label'])}")
    if result.confusions:
        print("\n   rows  most confused: label -> prediction")
    for each in result.confusions:
        print(inert("{rows:7,}  {label} -> {predicted}".format_map(each)))
