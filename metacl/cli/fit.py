"""The commands that make or change a model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from metacl.cli.options import Encoding, LabelColumn, LabelledFile, ModelPlace, TextColumn
from metacl.cli.terminal import tell, training_progress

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
    classifier.save(output)
    _announce(classifier, output)


def add(
    model: ModelPlace,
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

    from metacl.classifier import FewShotClassifier

    opening = (
        nullcontext(FewShotClassifier.load(model)) if output else FewShotClassifier.editing(model)
    )
    with opening as classifier:
        own = classifier.predictor_.label_space.own_labels
        described = dict(zip(own(described), described.values(), strict=True))
        classifier.add(corpus.texts, own(corpus.labels), described)
    if output:
        classifier.save(output)
    _announce(classifier, output or model)


def _announce(classifier: Any, place: Path | str) -> None:
    predictor = classifier.predictor_
    tell(f"{len(predictor.classes):,} classes, {len(predictor.examples):,} examples")
    print(place)
