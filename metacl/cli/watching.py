"""The commands that hold a model against real traffic: `calibrate`, `compare` and `drift`."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from metacl.cli.inputs import examples_for, for_model, rows_for
from metacl.cli.options import (
    AsJson,
    Device,
    Encoding,
    LabelColumn,
    LabelledFile,
    ModelPlace,
    NoneLabel,
    Sheet,
    TextColumns,
)
from metacl.text import inert

if TYPE_CHECKING:
    from metacl.traffic import Comparison

_MOST_SHOWN = 10
Texts = Annotated[Path, Argument(help="A table, plain lines, a folder, or - for standard input.")]


def calibrate(
    model: ModelPlace,
    file: LabelledFile,
    precision: Annotated[
        float, Option(help="The share of answers that must be right; 0 sets no threshold.")
    ] = 0.95,
    confidence: Annotated[float, Option(help="The probability that the promise holds.")] = 0.9,
    as_json: AsJson = False,
    text_column: TextColumns = None,
    label_column: LabelColumn = "label",
    none_label: NoneLabel = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = "auto",
) -> None:
    """Correct a model's confidences on labelled traffic, and store a threshold that is precise."""
    from metacl.prediction import Predictor
    from metacl.store import editing
    from metacl.tables import ReadOptions
    from metacl.traffic import calibrate_rows

    options = ReadOptions(text_column, label_column, encoding, sheet)
    with editing(model):
        load = cache(lambda: Predictor.load(model, device))
        rows = examples_for(model, file, options, load, none_label, is_test=True)
        calibrated = calibrate_rows(load(), rows, precision, confidence)
        calibrated.save(model)
    promise, share = calibrated.promise, calibrated.settings.get("none_share")
    assert promise is not None
    if as_json:
        print(
            json.dumps({"threshold": calibrated.threshold, "none_share": share} | promise._asdict())
        )
        return
    print(f"threshold {calibrated.threshold:.4f}, from {promise.rows:,} rows")
    print(f"{promise.coverage:.1%} of them are given a class")
    print(f"with {confidence:.0%} confidence, at least {precision:.1%} of such answers are right")


def compare(
    old: Annotated[str, Argument(metavar="OLD", help="The model that is in use.")],
    new: Annotated[str, Argument(metavar="NEW", help="The model that is to replace it.")],
    file: Texts,
    as_json: AsJson = False,
    text_column: TextColumns = None,
    label_column: LabelColumn = "label",
    none_label: NoneLabel = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = "auto",
) -> None:
    """Say what changes between two models. It exits with 1 if the new one is clearly worse."""
    from metacl.prediction import Predictor
    from metacl.tables import ReadOptions
    from metacl.traffic import compare_rows

    load = cache(lambda: Predictor.load(new, device))
    options = ReadOptions(text_column, label_column, encoding, sheet)
    rows = rows_for(new, file, options, load, none_label)
    result = compare_rows(Predictor.load(old, device), load(), rows)
    print(json.dumps(asdict(result)) if as_json else "\n".join(_comparison_lines(result)))
    raise Exit(int(result.is_worse))


def drift(
    model: ModelPlace,
    file: Texts,
    as_json: AsJson = False,
    text_column: TextColumns = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = "auto",
) -> None:
    """Say whether new traffic differs from what the model was calibrated on, and where."""
    from metacl import traffic
    from metacl.prediction import Predictor
    from metacl.tables import ReadOptions, read_texts

    load = cache(lambda: Predictor.load(model, device))
    options = ReadOptions(text_column, encoding=encoding, sheet=sheet)
    texts = read_texts(file, for_model(options, model, load))
    result = traffic.drift(load(), texts)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    verdict = "the traffic has drifted" if result.drifted else "no sign of drift"
    print(f"{verdict} (p = {result.p_value:.3f}, {result.rows:,} rows)")
    print("mean confidence {before:.1%} -> {now:.1%}".format_map(result.confidence))
    for each in result.classes[:_MOST_SHOWN]:
        print(f"{each['before']:6.1%} -> {each['now']:6.1%}  {_named(each['label'])}")


def _comparison_lines(result: "Comparison") -> list[str]:
    lines = [result.verdict, f"{len(result.changed):,} of {result.rows:,} answers changed"]
    if result.interval and result.difference is not None:
        low, high = (100 * end for end in result.interval)
        lines.append(
            f"accuracy {result.old_accuracy:.1%} -> {result.new_accuracy:.1%}: "
            f"{100 * result.difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
        )
        lines += ["", " old F1  new F1    rows  class, the worst change first"]
        for each in result.classes:
            figures = "{old_f1:7.1%} {new_f1:7.1%} {rows:7,}".format_map(each)
            lines.append(f"{figures}  {_named(each['label'])}")
    if result.changed:
        lines += ["", "changed answers, the broken ones first; --json has them all"]
    for row in sorted(result.changed, key=lambda row: not row.get("broken"))[:_MOST_SHOWN]:
        lines.append(f"{_named(row['old'])} -> {_named(row['new'])}: {inert(row['text'][:80])}")
    return lines


def _named(answer: Any) -> str:
    from metacl.labels.rows import in_words

    return inert(in_words(answer))
