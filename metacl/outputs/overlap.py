"""An output stays clear of what the command reads, and of every model."""

import os
from collections.abc import Iterable
from pathlib import Path

from metacl.errors import InputError
from metacl.storage import PlaceTaken
from metacl.store import is_model

# The places that a command reads. It may list an option that was not given, or a name on the hub.
Reads = Iterable[str | Path | None]


def refuse_overlap(output: Path, reads: Reads, usual: Path | None = None) -> None:
    """Refuse an output that is an input, or that lies inside an input or a model.

    Args:
        usual: where the command writes by default, which may be inside its model or run.
    """
    target = output.resolve()
    if usual and target == usual.parent.resolve() / usual.name:
        return
    # A link into a folder counts as inside it, and so does a link in it that leads elsewhere.
    folders = [*target.parents, output.parent.resolve(), *output.parent.resolve().parents]
    for source in map(Path, filter(None, reads)):
        if _is_same(target, source):
            raise PlaceTaken(f"cannot write to {output}: it is the input {source}")
        if source.is_dir() and any(_is_same(folder, source) for folder in folders):
            raise PlaceTaken(f"cannot write to {output}: it is inside the input {source}")
    for folder in folders:
        if _holds_a_model(folder):
            raise PlaceTaken(f"cannot write to {output}: it is inside the model {folder}")


def _holds_a_model(folder: Path) -> bool:
    try:
        return is_model(folder)
    except InputError:  # a model.json that cannot be read heads no working model
        return False


def _is_same(path: Path, source: Path) -> bool:
    """By identity, so that links and case-blind file systems count. "-" is standard input."""
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if str(source) == "-" else source.stat())
    except OSError:
        return False
