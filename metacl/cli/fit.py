"""The commands that make or change a model."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metacl.cli.inputs import examples_for
from metacl.cli.options import (
    Device,
    Encoding,
    LabelColumn,
    LabelledFile,
    ModelPlace,
    Sheet,
    TextColumns,
)
from metacl.cli.terminal import tell, training_progress
from metacl.errors import InputError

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
    text_column: TextColumns = None,
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
    seed: Annotated[int, Option(min=0, max=2**63 - 1, help="Decides all that is random.")] = 0,
    sheet: Sheet = None,
    device: Device = "auto",
    start: Annotated[
        str | None,
        Option(help="general (the default), plain for nothing meta-learned, or a start's file."),
    ] = None,
    head: Annotated[
        str, Option(help="blend, or prototypes for the recipe of release 0.1.")
    ] = "blend",
) -> None:
    """Fit a classifier to a file with a few examples of each class."""
    from metacl.data.files import read_descriptions, read_examples
    from metacl.data.tables import column_names
    from metacl.storage import refuse_to_overwrite

    refuse_to_overwrite(output)
    columns = column_names(text_column or "text")
    rows = read_examples(train, columns, label_column, encoding, sheet)
    described = read_descriptions(descriptions, encoding)

    from metacl.classifier import FewShotClassifier

    classifier = FewShotClassifier(
        encoder,
        preset=preset,
        start=start,
        head=head,
        from_run=from_run,
        class_names=class_names,
        descriptions=described or None,
        prompt=prompt,
        precision=precision,  # type: ignore[arg-type]
        device=device,
        random_state=seed,
    )
    with training_progress() as observer:
        classifier.fit(rows.texts, rows.labels, observer, rows.sources)
    classifier.predictor_ = replace(classifier.predictor_, text_columns=tuple(columns))
    classifier.save(output)
    _announce(classifier, output)


def add(
    model: ModelPlace,
    file: LabelledFile,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A new folder; by default MODEL is updated.")
    ] = None,
    descriptions: Descriptions = None,
    text_column: TextColumns = None,
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = "auto",
) -> None:
    """Add examples and classes to a model, without training it again."""
    from metacl.data.files import read_descriptions
    from metacl.storage import refuse_to_overwrite

    if output:
        refuse_to_overwrite(output)
    rows = examples_for(model, file, text_column, label_column, encoding, sheet)
    described = read_descriptions(descriptions, encoding)

    from metacl.classifier import FewShotClassifier

    opening = (
        nullcontext(FewShotClassifier.load(model, device))
        if output
        else FewShotClassifier.editing(model, device)
    )
    with opening as classifier:
        own = classifier.predictor_.label_space.own_labels
        described = dict(zip(own(described), described.values(), strict=True))
        classifier.add(rows.texts, own(rows.labels), described, rows.sources)
    if output:
        classifier.save(output)
    _announce(classifier, output or model)


def make_start(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN...", help="Runs with a gate or an adapter."),
    ],
    output: Annotated[Path, Option("-o", "--output", help="A file that ends in .safetensors.")],
    strength: Annotated[
        float, Option(min=0, max=1, help="The share of the adapter's change to keep.")
    ] = 1.0,
) -> None:
    """Gather what runs have meta-learned into one small file, for `fit --start`."""
    from metacl.storage import refuse_to_replace

    if output.suffix != ".safetensors":
        raise InputError(f"a start is a safetensors file, so {output} should end in .safetensors")
    refuse_to_replace(output, *(file for run in runs for file in run.glob("*.safetensors")))

    from metacl.classifier.start import Start
    from metacl.training.run import Run

    Start.from_runs(map(Run, runs), strength).save(output)
    print(output)


def _announce(classifier: Any, place: Path | str) -> None:
    predictor = classifier.predictor_
    tell(f"{len(predictor.classes):,} classes, {len(predictor.examples):,} examples")
    print(place)
