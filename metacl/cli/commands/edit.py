"""The commands that change a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from metacl.cli.commands.fit import announce
from metacl.cli.inputs import LabelsReader
from metacl.cli.options import (
    Descriptions,
    Device,
    LabelledFile,
    ModelPlace,
    NoneLabel,
)
from metacl.cli.terminal import training_progress
from metacl.errors import InputError

if TYPE_CHECKING:
    from metacl.classifier import FewShotClassifier

NewFolder = Annotated[
    Path | None, Option("-o", "--output", help="A new folder; by default MODEL is updated.")
]


def add(
    reader: LabelsReader,
    model: ModelPlace,
    file: LabelledFile,
    output: NewFolder = None,
    descriptions: Descriptions = None,
    device: Device = "auto",
    none_label: NoneLabel = None,
) -> None:
    """Add examples and classes to a model, or correct its labels, without training it again."""
    from metacl.tables.class_lists import read_descriptions

    rows = reader.examples(file, model, none_label)
    described = read_descriptions(descriptions, reader.encoding)
    with _changing(model, output, device, file, descriptions) as classifier:
        space = classifier.predictor_.label_space
        described = {space.own_class(name): words for name, words in described.items()}
        classifier.add_rows(space.own_rows(rows), described)


def edit(
    reader: LabelsReader,
    model: ModelPlace,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a class; repeatable.")
    ] = None,
    merge: Annotated[
        list[str] | None, Option(metavar="A,B", help="Merge classes into the first; repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Remove a class with its examples; repeatable."),
    ] = None,
    relabel: Annotated[
        Path | None, Option(help="A table of texts that the model holds, with their new labels.")
    ] = None,
    remove_examples: Annotated[
        Path | None, Option(help="A table, or plain lines, of the texts to remove.")
    ] = None,
    relabel_row: Annotated[
        list[str] | None,
        Option(metavar="ID=LABEL", help="Relabel by the row id in the report; repeatable."),
    ] = None,
    remove_row: Annotated[
        list[int] | None, Option(metavar="ID", help="Remove an example by its row id; repeatable.")
    ] = None,
    output: NewFolder = None,
    device: Device = "auto",
) -> None:
    """Rename, merge and remove classes, and then relabel and remove examples, in seconds."""
    if not any([rename, merge, remove, relabel, remove_examples, relabel_row, remove_row]):
        raise InputError("say what to change, such as --rename OLD=NEW; see --help")
    labels: dict[str | int, Any] = {}
    rows = reader.examples(relabel, model) if relabel else []
    for row, _, label in (each.partition("=") for each in relabel_row or []):
        if not row.strip().isdecimal():
            raise InputError(f"--relabel-row takes ID=LABEL, and {row!r} is not a row id")
        labels[int(row)] = label.strip()
    unwanted: list[str | int] = list(remove_row or [])
    if remove_examples:
        unwanted += filter(None, reader.texts(remove_examples, model))

    with _changing(model, output, device, relabel, remove_examples) as classifier:
        space = classifier.predictor_.label_space
        answers: dict[str | int, Any]
        answers = {row.text: space.answer(row.labels) for row in space.own_rows(rows)}
        answers |= {row_id: space.own_class(label) for row_id, label in labels.items()}
        names = set(map(str, space.classes))
        renamed = [_old_and_new(each, names) for each in rename or []]
        names |= {new for _, new in renamed}
        classifier.edit(
            rename={space.own_class(old): space.own_class(new) for old, new in renamed},
            merge=[list(map(space.own_class, _names_in(group, names))) for group in merge or []],
            remove=map(space.own_class, remove or []),
            relabel=answers,
            remove_examples=unwanted,
        )


def refit(
    model: ModelPlace,
    output: NewFolder = None,
    preset: Annotated[str | None, Option(help="instant, fast or best; by default its own.")] = None,
    device: Device = "auto",
) -> None:
    """Fit a model anew from its own examples, which also trains its encoder again."""
    with _changing(model, output, device) as classifier, training_progress() as observer:
        classifier.set_params(preset=preset or classifier.preset).refit(observer)


@contextmanager
def _changing(
    model: str, output: Path | None, device: str, *reads: Path | None
) -> Iterator["FewShotClassifier"]:
    from metacl.outputs import ModelOutput

    destination = ModelOutput(output, [model, *reads]) if output else None

    from metacl.classifier import FewShotClassifier

    if destination:
        yield (classifier := FewShotClassifier.load(model, device))
        destination.save(classifier.predictor_.as_saved())
    else:
        with FewShotClassifier.editing(model, device) as classifier:
            yield classifier
    announce(classifier.predictor_, output or model)


def _old_and_new(given: str, names: set[str]) -> tuple[str, str]:
    """Split OLD=NEW. A class name may contain "=", so prefer a split after a known name."""
    places = [at for at, character in enumerate(given) if character == "="]
    if not places:
        raise InputError(f"--rename takes OLD=NEW, not {given!r}")
    at = next((at for at in places if given[:at].strip() in names), places[0])
    return given[:at].strip(), given[at + 1 :].strip()


def _names_in(group: str, names: set[str]) -> list[str]:
    """Split A,B,... into names. A name may contain commas, so the longest known name wins."""
    parts, found = group.split(","), []
    while parts:
        lengths = range(len(parts), 0, -1)
        length = next((n for n in lengths if ",".join(parts[:n]).strip() in names), 1)
        found.append(",".join(parts[:length]).strip())
        parts = parts[length:]
    return found
