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
TEXTS = Argument(help="A table, plain lines, a folder, or - for standard input.")
UnlabelledFile = Annotated[Path, TEXTS]
OutputTable = Annotated[
    Path | None,
    Option(
        "-o",
        "--output",
        help="A file, in the format that its name ends in; by default CSV on standard output.",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="The random seed.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
DataDir = Annotated[
    Path | None, Option(help="A folder of public data, to use before downloading [METACL_DATA].")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps; auto is a GPU if any.")]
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
