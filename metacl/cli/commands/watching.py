"""The commands that hold a model against real traffic: `calibrate`, `compare` and `drift`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from metacl.cli.inputs import LabelsReader, TextsReader
from metacl.cli.options import (
    AsJson,
    Device,
    LabelledFile,
    ModelPlace,
    NoneLabel,
    UnlabelledFile,
)
from metacl.errors import warn
from metacl.text import inert

if TYPE_CHECKING:
    from metacl.labelling import Topic
    from metacl.prediction import Predictor
    from metacl.traffic import Comparison, Drift

_MOST_SHOWN = 10


def calibrate(
    reader: LabelsReader,
    model: ModelPlace,
    file: LabelledFile,
    precision: Annotated[
        float, Option(help="The share of answers that must be right; 0 sets no threshold.")
    ] = 0.95,
    confidence: Annotated[float, Option(help="The probability that the promise holds.")] = 0.9,
    as_json: AsJson = False,
    none_label: NoneLabel = None,
    device: Device = "auto",
) -> None:
    """Correct a model's confidences on labelled traffic, and store a threshold that is precise."""
    from metacl.prediction import Predictor
    from metacl.store import editing
    from metacl.traffic import calibrate_rows

    with editing(model):
        rows = reader.examples(file, model, none_label, is_test=True)
        calibrated = calibrate_rows(Predictor.load(model, device), rows, precision, confidence)
        calibrated.save(model)
    promise, share = calibrated.promise, calibrated.settings.get("none_share")
    assert promise is not None
    if as_json:
        print(
            json.dumps({"threshold": calibrated.threshold, "none_share": share} | promise._asdict())
        )
        return
    print(f"corrected the confidences on {promise.rows:,} rows")
    if calibrated.label_space.allow_none:
        print(f"the share of texts that fit no class is now taken to be {share:.1%}")
    if not precision:
        print("there is no threshold, and no precision is promised")
        return
    print(f"at the threshold {calibrated.threshold:.4f}, {promise.coverage:.1%} are given a class")
    print(
        f"with {100 * confidence:g}% confidence, at least {100 * precision:g}% of such answers "
        "are right"
    )


def compare(
    reader: LabelsReader,
    old: Annotated[str, Argument(metavar="OLD", help="The model that is in use.")],
    new: Annotated[str, Argument(metavar="NEW", help="The model that is to replace it.")],
    file: UnlabelledFile,
    as_json: AsJson = False,
    none_label: NoneLabel = None,
    device: Device = "auto",
) -> None:
    """Say what changes between two models. It exits with 1 if the new one is clearly worse."""
    from metacl.prediction import Predictor
    from metacl.traffic import compare_rows

    rows = reader.rows(file, new, none_label)
    result = compare_rows(Predictor.load(old, device), Predictor.load(new, device), rows)
    print(json.dumps(asdict(result)) if as_json else "\n".join(_comparison_lines(result)))
    raise Exit(int(result.is_worse))


def drift(
    reader: TextsReader,
    model: ModelPlace,
    file: UnlabelledFile,
    as_json: AsJson = False,
    device: Device = "auto",
) -> None:
    """Say whether new traffic differs from what the model was calibrated on, and where."""
    from metacl import traffic
    from metacl.prediction import Predictor

    texts, predictor = reader.texts(file, model), Predictor.load(model, device)
    result = traffic.drift(predictor, texts)
    topics = _new_topics(predictor, texts) if result.drifted else []
    if as_json:
        print(json.dumps(asdict(result) | {"topics": [topic._asdict() for topic in topics]}))
    else:
        print("\n".join(_drift_lines(result, topics)))


def _new_topics(model: "Predictor", texts: list[str]) -> "list[Topic]":
    try:
        from metacl.labelling import new_topics

        return new_topics(model, texts)
    except ModuleNotFoundError as error:
        # The install without PyTorch has only what prediction needs, and it still gets a verdict.
        warn(f"naming the new topics needs {error.name}, which is not installed")
        return []


def _drift_lines(result: "Drift", topics: "list[Topic]") -> list[str]:
    verdict = "the traffic has drifted" if result.drifted else "no sign of drift"
    lines = [
        f"{verdict} (p = {result.p_value:.3f}, {result.rows:,} rows)",
        "mean confidence {before:.1%} -> {now:.1%}".format_map(result.confidence),
    ]
    if result.classes:
        lines += ["", "classes whose share of the answers has moved"]
    for each in result.classes[:_MOST_SHOWN]:
        lines.append(f"{each['before']:6.1%} -> {each['now']:6.1%}  {_named(each['label'])}")
    if topics:
        lines += ["", "topics that have grown, and that no class covers"]
    for name, share, typical in topics[:_MOST_SHOWN]:
        lines.append(inert(f"{share:6.1%}  {name}: {typical[0][:80]}"))
    return lines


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
