"""The commands that export, distil, share and serve a model."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metacl.cli.inputs import TextsReader
from metacl.cli.options import Device, ModelPlace, Seed
from metacl.cli.terminal import tell, training_progress
from metacl.errors import InputError, require


def export(
    model: ModelPlace,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A folder; by default MODEL/onnx.")
    ] = None,
    precision: Annotated[
        str, Option(help="int8 (near ties are redone in fp32), or fp32 throughout.")
    ] = "int8",
    texts: Annotated[bool, Option(help="Include the training texts, for --explain.")] = True,
) -> None:
    """Write a model as ONNX, which predicts without PyTorch."""
    from metacl.outputs import refuse_overlap
    from metacl.prediction import Predictor
    from metacl.store import Origin
    from metacl.store.hub import address_of

    if output and address_of(output):
        raise InputError("-o must be a folder; `metacl share` can copy the export to the hub")
    usual = Path(model, "onnx")
    refuse_overlap(folder := output or usual, [model], usual)
    origin, predictor = Origin.of(model), Predictor.load(model, "cpu")
    if not (output or origin):
        raise InputError(f"{model} is not a folder, so name one for the export with -o")

    from metacl.export.onnx_export import export_onnx, transformers_of

    export_onnx(predictor, folder, precision, origin, texts)  # type: ignore[arg-type]
    if (count := len(transformers_of(predictor, "exported"))) > 1:
        tell(f"model.onnx takes token ids for {count} encoders; see docs/reference/serving.md")
    print(folder)


def distil(
    reader: TextsReader,
    model: ModelPlace,
    file: Annotated[Path, Argument(help="Unlabelled texts, in any form that `predict` reads.")],
    output: Annotated[Path, Option("-o", "--output", help="The distilled model's folder.")],
    texts: Annotated[bool, Option(help="Include the training texts, for --explain.")] = True,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Distil a model into a much faster one, which needs only NumPy and a tokenizer."""
    from metacl.outputs import ModelOutput
    from metacl.prediction import Predictor
    from metacl.prediction.embedders.distilled import TableEmbedder
    from metacl.store import Origin

    destination = ModelOutput(output, [model, file], "model", TableEmbedder.kind)
    unlabelled = reader.texts(file, model)
    origin, teacher = Origin.of(model), Predictor.load(model, device)

    from metacl.export import distilling

    with training_progress() as observer:
        student, agreement, rows = distilling.distil(teacher, unlabelled, seed, observer)
    # The option's default is no request to send the texts to the hub.
    destination.save(student.as_saved(), None if texts else False, origin)
    tell(f"saved in {output}")
    print(f"it agrees with {model} on {agreement:.1%} of {rows:,} held-out rows")


def share(
    model: ModelPlace,
    output: Annotated[
        str, Option("-o", "--output", help="A folder, a .zip file, or hf://OWNER/NAME.")
    ],
    texts: Annotated[bool, Option(help="Include the training texts.")] = False,
) -> None:
    """Copy a model, by default without its training texts."""
    from metacl.outputs import ModelOutput
    from metacl.prediction import Predictor

    saved = Predictor.load(model, "cpu").as_saved()
    ModelOutput(output, [model], "copy", saved.embedder.kind).save(saved, texts)
    print(output)


def serve(
    model: ModelPlace,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(
            envvar="METACL_TOKEN",
            show_envvar=False,
            help="The clients' bearer token [METACL_TOKEN].",
        ),
    ] = None,
    allow_anyone: Annotated[
        bool, Option("--allow-anyone", help="Serve other machines or names without a token.")
    ] = False,
    max_body: Annotated[int, Option(min=1, help="The most bytes in a request.")] = 2_000_000,
    max_batch: Annotated[int, Option(min=1, help="The most texts in a request.")] = 256,
    max_queue: Annotated[int, Option(min=1, help="The most texts that may wait.")] = 2048,
    max_tokens: Annotated[int, Option(min=1, help="The most tokens in a request.")] = 1_000_000,
    device: Device = "auto",
) -> None:
    """Serve a model over HTTP, with POST /predict in Hugging Face's text classification format."""
    # The head's matrix products are small, and NumPy's idle threads would take CPU from the
    # encoder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    require("metacl.serving", "serve")

    from metacl import serving

    if not (token or allow_anyone or serving.is_loopback(host)):
        raise InputError(
            f"other machines can reach {host!r}, so set METACL_TOKEN or --token, "
            "or pass --allow-anyone"
        )
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise InputError("a token must be printable ASCII without spaces, as in an HTTP header")
    limits = serving.Limits(max_body, max_batch, max_queue, max_tokens)
    with serving.listen(host, port) as listener:
        app = serving.create_app(serving.LiveModel(model, device), token, limits, allow_anyone)
        print(serving.url_of(listener), flush=True)
        serving.run(app, listener)
