"""The commands that take a model elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Option

from metacl.cli.options import ModelPlace


def export(
    model: ModelPlace,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A folder; by default MODEL/onnx.")
    ] = None,
) -> None:
    """Write a model as ONNX, which predicts without PyTorch."""
    from metacl.classifier import FewShotClassifier
    from metacl.classifier.export import export_onnx

    folder = output or Path(model, "onnx")
    export_onnx(FewShotClassifier.load(model).model_, folder)
    print(folder)


def share(
    model: ModelPlace,
    output: Annotated[
        str, Option("-o", "--output", help="A folder, a .zip file, or hf://OWNER/NAME.")
    ],
    texts: Annotated[bool, Option(help="Include the training texts.")] = False,
) -> None:
    """Copy a model, by default without its training texts."""
    from metacl.errors import InputError
    from metacl.prediction import Predictor

    if Path(output).exists() and Path(model).exists() and Path(output).samefile(model):
        raise InputError(f"{output} is the model itself; choose another place for the copy")
    Predictor.load(model).save(output, texts)
    print(output)
