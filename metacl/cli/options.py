"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelPlace = Annotated[
    str, Argument(metavar="MODEL", help="A model's folder or zip file, or hf://OWNER/NAME.")
]
_LABELLED = Argument(help="A table with labels, a folder for each class, or - for standard input.")
LabelledFile = Annotated[Path, _LABELLED]
OptionalLabelledFile = Annotated[Path | None, _LABELLED]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
DataDir = Annotated[
    Path | None, Option(help="A folder of public data, to use before downloading [METACL_DATA].")
]
TextColumns = Annotated[
    list[str] | None,
    Option(help="The column of texts; repeat it to join several. By default the model's, or text."),
]
Sheet = Annotated[str | None, Option(help="A spreadsheet's sheet, by name or by number from 1.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps; auto is a GPU if any.")]
LabelColumn = Annotated[str, Option(help="The column that holds the labels.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if it is guessed wrong.")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Import the classes that the run names by import path.")
]
Descriptions = Annotated[
    Path | None, Option(help="A table with the columns `label` and `description`.")
]
Classes = Annotated[
    Path | None,
    Option(help="The known classes: a table with `label` and `description`, or one name a line."),
]
Encoder = Annotated[str | None, Option(help="A Hugging Face name or a folder.")]
NoneLabel = Annotated[
    str | None, Option(help="The label of rows that fit no class; '' for an empty one.")
]
