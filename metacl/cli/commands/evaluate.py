"""The `evaluate` command."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from metacl.cli.inputs import LabelsReader
from metacl.cli.options import (
    AsJson,
    Device,
    ModelPlace,
    NoneLabel,
    OptionalLabelledFile,
)
from metacl.errors import InputError
from metacl.text import inert

if TYPE_CHECKING:
    from metacl.prediction import Evaluation


def evaluate(
    reader: LabelsReader,
    model: ModelPlace,
    file: OptionalLabelledFile = None,
    as_json: AsJson = False,
    device: Device = "auto",
    none_label: NoneLabel = None,
    folds: Annotated[
        int | None,
        Option(min=2, help="In place of FILE: cross-validate on its own rows, in this many folds."),
    ] = None,
) -> None:
    """Give accuracy, F1, each class's figures and the most confused pairs."""
    from metacl.prediction import Predictor

    if (file is None) == (folds is None):
        raise InputError("give either a labelled file, or --folds N to judge without one")
    if file:
        rows = reader.examples(file, model, none_label, is_test=True)
        result = Predictor.load(model, device).evaluate_rows(rows)
    else:
        from metacl.classifier import FewShotClassifier

        result = FewShotClassifier.load(model, device).cross_validate(folds or 0)
    print(json.dumps(asdict(result)) if as_json else "\n".join(_lines(result)))


def _lines(result: "Evaluation") -> list[str]:
    from metacl.labels.rows import in_words

    overall = f"macro-F1 {result.macro_f1:.1%}, calibration error {result.calibration_error:.3f}"
    accuracy = f"{result.accuracy:.1%} ± {100 * result.ci95:.1f} on {result.rows:,} rows"
    if result.mcc is None:
        lines = [f"micro-F1 {result.micro_f1:.1%}, {overall}, all labels right in {accuracy}"]
    else:
        lines = [f"accuracy {accuracy}, {overall}, MCC {result.mcc:.3f}"]
    lines += ["", "precision  recall      F1    rows  class, the worst first"]
    for each in result.classes:
        figures = "{precision:9.1%} {recall:7.1%} {f1:7.1%} {rows:7,}".format_map(each)
        lines.append(f"{figures}  {inert(in_words(each['label']))}")
    if result.confusions:
        lines += ["", "   rows  most confused: label -> prediction"]
    for each in result.confusions:
        pair = f"{in_words(each['label'])} -> {in_words(each['predicted'])}"
        lines.append(f"{each['rows']:7,}  {inert(pair)}")
    return lines
