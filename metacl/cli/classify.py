"""The practitioner's commands."""

import csv
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metacl.cli.options import AsJson, Encoding, LabelColumn, TextColumn
from metacl.cli.terminal import inert, tell, training_progress
from metacl.errors import InputError

ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A model's folder.")]
LabelledFile = Annotated[Path, Argument(help="CSV, TSV, JSON lines, JSON or xlsx, with labels.")]
Descriptions = Annotated[
    Path | None, Option(help="A table with the columns `label` and `description`.")
]


def fit(
    train: LabelledFile,
    output: Annotated[Path, Option("-o", "--output", help="The model's folder.")],
    encoder: Annotated[str | None, Option(help="A Hugging Face name or a folder.")] = None,
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start from a meta-trained run.")
    ] = None,
    preset: Annotated[str, Option(help="instant, fast or best.")] = "fast",
    class_names: Annotated[bool, Option(help="Count labels that are words as examples.")] = True,
    descriptions: Descriptions = None,
    prompt: Annotated[str | None, Option(help="Text to put before each input.")] = None,
    precision: Annotated[str, Option(help="auto, fp32 or bf16; `predict` keeps it.")] = "auto",
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
    seed: Annotated[int, Option(min=0, max=2**63 - 1, help="Decides all that is random.")] = 0,
) -> None:
    """Fit a classifier to a file with a few examples of each class."""
    from metacl.data.files import read_corpus, read_descriptions
    from metacl.storage import refuse_to_overwrite

    refuse_to_overwrite(output)
    corpus = read_corpus(train, text_column, label_column, encoding)
    described = read_descriptions(descriptions, encoding)

    from metacl.classifier import FewShotClassifier

    classifier = FewShotClassifier(
        encoder,
        preset=preset,
        from_run=from_run,
        class_names=class_names,
        descriptions=described or None,
        prompt=prompt,
        precision=precision,  # type: ignore[arg-type]
        random_state=seed,
    )
    with training_progress() as observer:
        classifier.fit(corpus.texts, corpus.labels, observer)
    _save(classifier, output)


def add(
    model: ModelFolder,
    file: LabelledFile,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A new folder; by default MODEL is updated.")
    ] = None,
    descriptions: Descriptions = None,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
) -> None:
    """Add examples and classes to a model, without training it again."""
    from metacl.data.files import read_corpus, read_descriptions
    from metacl.storage import refuse_to_overwrite

    if output:
        refuse_to_overwrite(output)
    corpus = read_corpus(file, text_column, label_column, encoding)
    described = read_descriptions(descriptions, encoding)
    classifier = _load(model)
    own = classifier.model_.own_labels
    described = dict(zip(own(described), described.values(), strict=True))
    classifier.add(corpus.texts, own(corpus.labels), described)
    _save(classifier, output or model)


def predict(
    model: ModelFolder,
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

    from metacl.classifier.streaming import predicted_rows

    rows = predicted_rows(_load(model).model_, table, text_column, top_k, threshold, explain)
    if output:
        with atomic(output) as draft, draft.open("w", encoding="utf-8", newline="") as written:
            csv.writer(written).writerows(rows)
    elif sys.stdout.isatty():
        csv.writer(sys.stdout).writerows(map(inert, row) for row in rows)
    else:
        csv.writer(sys.stdout).writerows(rows)


def evaluate(
    model: ModelFolder,
    file: LabelledFile,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
) -> None:
    """Give accuracy, macro-F1, each class's figures and the most confused pairs."""
    from metacl.data import read_corpus

    corpus = read_corpus(file, text_column, label_column, encoding)
    result = _load(model).evaluate(corpus.texts, corpus.labels)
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


def export(
    model: ModelFolder,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A folder; by default MODEL/onnx.")
    ] = None,
) -> None:
    """Write a model as ONNX, which predicts without PyTorch."""
    from metacl.classifier.export import export_onnx

    folder = output or model / "onnx"
    export_onnx(_load(model).model_, folder)
    print(folder)


def _load(folder: Path) -> Any:
    from metacl.classifier import FewShotClassifier

    return FewShotClassifier.load(folder)


def _save(classifier: Any, folder: Path) -> None:
    classifier.save(folder)
    tell(f"{len(classifier.classes_):,} classes, {len(classifier.model_.examples):,} examples")
    print(folder)
