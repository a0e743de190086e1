"""The `fit` and `make-start` commands."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from metacl.cli.inputs import LabelsReader
from metacl.cli.options import (
    Classes,
    Descriptions,
    Device,
    Encoder,
    NoneLabel,
    OptionalLabelledFile,
    Seed,
)
from metacl.cli.terminal import tell, training_progress
from metacl.errors import InputError

if TYPE_CHECKING:
    from metacl.prediction import Predictor


def fit(
    reader: LabelsReader,
    train: OptionalLabelledFile = None,
    output: Annotated[Path, Option("-o", "--output", help="The model's folder.")] = ...,  # type: ignore[assignment]
    encoder: Encoder = None,
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start from a meta-trained run.")
    ] = None,
    preset: Annotated[str, Option(help="instant, fast or best.")] = "fast",
    class_names: Annotated[bool, Option(help="Count labels that are words as examples.")] = True,
    descriptions: Descriptions = None,
    prompt: Annotated[str | None, Option(help="Text to put before each input.")] = None,
    precision: Annotated[str, Option(help="auto, fp32 or bf16; `predict` keeps it.")] = "auto",
    seed: Seed = 0,
    classes: Classes = None,
    unlabelled: Annotated[
        Path | None, Option(help="Texts with no labels, to adapt the model to.")
    ] = None,
    allow_none: Annotated[
        bool, Option("--allow-none", help="The model may answer that no class fits.")
    ] = False,
    none_label: NoneLabel = None,
    none_share: Annotated[
        float | None,
        Option(help="The share of texts that fit no class; by default estimated, or 0.1."),
    ] = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A row has any number of labels.")
    ] = False,
    class_shares: Annotated[
        str, Option(help="Class priors: equal, or from the training or unlabelled rows.")
    ] = "equal",
    adapt: Annotated[
        bool, Option(help="Use TRAIN's rows that have no label as unlabelled.")
    ] = True,
    start: Annotated[
        str | None,
        Option(help="general (the default), plain for nothing meta-learned, or a start's file."),
    ] = None,
    head: Annotated[
        str, Option(help="blend, or prototypes, which is short for one encoder and one chunk.")
    ] = "blend",
    max_length: Annotated[
        int | None, Option(help="The most tokens read at once; by default the encoder's limit.")
    ] = None,
    max_chunks: Annotated[
        int | None, Option(help="The most chunks to split a long text into; by default 16.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Fit a classifier to a file with a few examples of each class, or to the classes' names."""
    from metacl.labels import NOT_LABELLED, label_space_for
    from metacl.outputs import ModelOutput
    from metacl.tables import read_rows, read_texts
    from metacl.tables.class_lists import read_classes, read_descriptions

    if not (train or classes):
        raise InputError("give a file of examples, or --classes to fit from names alone")
    reads = [train, classes, descriptions, unlabelled, encoder, from_run, start]
    destination = ModelOutput(output, reads)
    options = reader.options()
    columns = options.text_choices[0]
    space = label_space_for((), multi_label, allow_none or none_share is not None, none_label)
    listed = read_classes(classes, reader.encoding)
    listed = {name: words for name, words in listed.items() if not space.means_none(name)}
    space = replace(space, classes=tuple(listed), column_order=tuple(listed))
    described = read_descriptions(descriptions, reader.encoding)
    rows = read_rows(train, options, space, "keep" if adapt else "leave out") if train else []
    if not classes and all(row.labels is NOT_LABELLED for row in rows):
        raise InputError(f"{train}: no row has both a text and a label; or give --classes")
    pool_options = replace(
        options, text_column=None, sheet=None if train else reader.sheet, model_columns=columns
    )
    texts = read_texts(unlabelled, pool_options) if unlabelled else []

    from metacl.classifier import FewShotClassifier

    classifier = FewShotClassifier(
        encoder,
        preset=preset,
        start=start,
        head=head,
        from_run=from_run,
        classes=listed or None,
        class_names=class_names,
        descriptions=described or None,
        allow_none=allow_none or none_label is not None,
        none_label=none_label or None,
        none_share=none_share,
        multi_label=multi_label,
        class_shares=class_shares,
        adapt=adapt,
        prompt=prompt,
        max_length=max_length,
        max_chunks=max_chunks,
        precision=precision,  # type: ignore[arg-type]
        device=device,
        random_state=seed,
    )
    with training_progress() as observer:
        classifier.fit_rows(rows, observer, texts)
    predictor = replace(classifier.predictor_, text_columns=tuple(columns))
    destination.save(predictor.as_saved())
    announce(predictor, output)


def make_start(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN...", help="Run folders that trained a gate or an adapter."),
    ],
    output: Annotated[Path, Option("-o", "--output", help="A file that ends in .safetensors.")],
    strength: Annotated[
        float, Option(min=0, max=1, help="The share of the adapter's change to keep.")
    ] = 1.0,
) -> None:
    """Gather what runs have meta-learned into one small file, for `fit --start`."""
    from metacl.outputs import FileOutput

    if output.suffix != ".safetensors":
        raise InputError(f"a start is a safetensors file, so {output} should end in .safetensors")
    destination = FileOutput(output, runs, "a start", _is_start)

    from metacl.classifier.start import Start
    from metacl.training.runs.run import Run

    with destination.writing() as draft:
        Start.from_runs(map(Run, runs), strength).save(draft)
    print(output)


def _is_start(file: Path) -> bool:
    """Unlike a run's or a model's weights, a start has a format version of its own."""
    from metacl.encoders.checkpoints import read_state

    try:
        return "format_version" in (read_state(file) or {})
    except InputError:
        return False


def announce(predictor: "Predictor", place: Path | str) -> None:
    tell(f"{len(predictor.label_space):,} classes, {len(predictor.examples or ()):,} examples")
    print(place)
