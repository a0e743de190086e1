"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelPlace = Annotated[
    str, Argument(metavar="MODEL", help="A model's folder or zip file, or hf://OWNER/NAME.")
]
LabelledFile = Annotated[Path, Argument(help="CSV, TSV, JSON lines, JSON or xlsx, with labels.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
DataDir = Annotated[
    Path | None, Option(help="A folder of public data, to use before downloading [METACL_DATA].")
]
TextColumn = Annotated[str, Option(help="The column that holds the texts.")]
LabelColumn = Annotated[str, Option(help="The column that holds the labels.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if it is guessed wrong.")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Import the classes that the run names by import path.")
]
