"""The commands that help to label rows."""

import secrets
import sys
import threading
import webbrowser
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from metacl.cli.inputs import LabelsReader
from metacl.cli.options import Classes, Device, Encoder, OutputTable, UnlabelledFile
from metacl.cli.terminal import tell
from metacl.errors import InputError, require, warn


def suggest(
    reader: LabelsReader,
    file: UnlabelledFile,
    count: Annotated[int, Option("-n", "--count", min=1, help="How many rows to choose.")],
    model: Annotated[
        str | None, Option(help="A model whose examples count as labelled already.")
    ] = None,
    output: OutputTable = None,
    classes: Classes = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Write the rows that are most worth labelling, with their columns and one for the label."""
    from metacl import labelling
    from metacl.labelling.text_pool import Pool
    from metacl.outputs import LabelsElsewhere, TableOutput
    from metacl.prediction import Predictor
    from metacl.tables.class_lists import read_classes

    if model and encoder:
        raise InputError("give --model or --encoder, not both")
    known = read_classes(classes, reader.encoding)
    load = cache(lambda: Predictor.load(model, device) if model else None)
    table = reader.table(file, model)
    elsewhere = LabelsElsewhere(table, lambda: getattr(load(), "examples", None) or ())
    destination = TableOutput(output, [file, classes, model, encoder], elsewhere, answers=None)
    pool = Pool.of(table, reader.label_column, known)
    given = pool.given
    if len(given) == len(pool.texts):
        warn(f"every row has a {reader.label_column!r} already, so rows are chosen as if none had")
        given = {}
    found = {label for labels in given.values() for label in labels}
    keys = list(pool.texts)
    chosen = labelling.suggest(
        list(pool.texts.values()),
        count,
        load(),
        labelled=[pool.texts[key] for key in given],
        classes={name: words for name, words in known.items() if name not in found},
        encoder=encoder,
        device=device,
    )
    first_rows = pool.first_rows([keys[position] for position in chosen])
    rows = [pool.table.columns, *(first_rows[keys[position]].cells for position in chosen)]
    destination.write(rows)


def label(
    reader: LabelsReader,
    file: UnlabelledFile,
    output: Annotated[
        Path, Option("-o", "--output", help="The model's folder. The labels are kept beside it.")
    ],
    classes: Classes = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A row can have several labels.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page, when run from a terminal.")] = True,
    encoder: Encoder = None,
    preset: Annotated[str | None, Option(help="instant, fast or best, as for `fit`.")] = None,
    device: Device = "auto",
) -> None:
    """Open a page to label rows, train a model and download its predictions."""
    require("metacl.serving", "serve")

    from metacl import serving
    from metacl.labelling.page.label_store import open_store
    from metacl.labelling.text_pool import Pool
    from metacl.labels import label_space_for
    from metacl.outputs import refuse_overlap
    from metacl.store.folder import is_model, refuse_unless_replaceable
    from metacl.tables.class_lists import read_classes

    if output.suffix.lower() == ".zip" or output.parts[:1] == ("hf:",):
        raise InputError("-o must be a folder; `metacl share` can copy the model elsewhere later")
    refuse_overlap(output, [file, classes, encoder])
    refuse_unless_replaceable(output, "torch", "model")  # the page checks again at each save
    known = read_classes(classes, reader.encoding)
    table = reader.table(file, output if is_model(output) else None)
    rows = list(table)  # the file may change while the page is open
    pool = Pool.of(replace(table, read_rows=lambda: iter(rows)), reader.label_column, known)
    given = {"encoder": encoder, "preset": preset, "device": device}
    settings = {name: value for name, value in given.items() if value is not None}
    labels_file = Path(f"{output.resolve()}.labels.sqlite")

    with serving.listen("127.0.0.1", port) as listener, open_store(labels_file) as store:
        tell(f"{len(pool.texts):,} distinct texts; each label is saved at once in {labels_file}")

        from metacl.labelling.page.routes import create_app
        from metacl.labelling.page.session import Session

        session = Session(pool, store, output, settings, known, label_space_for((), multi_label))
        token = secrets.token_urlsafe(24)
        app = create_app(session, token)
        with session.running():
            tell("Open this address. Ctrl-C stops, and the same command goes on where you were.")
            print(address := f"{serving.url_of(listener)}/?token={token}", flush=True)
            if browser and sys.stdout.isatty():
                # In a thread, because a browser that runs in the terminal would block the server.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            serving.run(app, listener)
