"""Public files: from the user's data folder if it has them, else from their publishers."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from metacl.errors import InputError
from metacl.storage import cache_dir, sha256_of, write_text


@dataclass(frozen=True)
class PublicFile:
    """Where a file lies under a data folder, and where it is published (`url`, `checksum`)."""

    path: str
    url: str | None = None
    checksum: str | None = None


def data_folder(data_dir: Path | None) -> Path | None:
    """The folder given, else $METACL_DATA, else none."""
    named = data_dir or os.environ.get("METACL_DATA")
    if named and not Path(named).is_dir():
        raise InputError(f"the data folder {named} does not exist")
    return Path(named) if named else None


def fetch(file: PublicFile, data_dir: Path | None, *local_names: str) -> Path:
    """The file's place on disk. `local_names` are other forms in which a user may hold it."""
    names = (*local_names, file.path)
    if folder := data_folder(data_dir):
        for name in names:
            if (folder / name).exists():
                return folder / name
    advice = f"put {names[0]} in a folder and pass that as --data-dir or METACL_DATA"
    if file.url is None:
        raise InputError(f"{file.path} is missing and has no download address; {advice}")

    import pooch

    target = cache_dir() / "downloads" / file.path
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{target}.lock"):
            # Without a published checksum, the first download's serves to notice later damage.
            first = Path(f"{target}.sha256")
            if first.exists() and target.exists() and first.read_text() != sha256_of(target):
                target.unlink()
            is_new = not target.exists()
            pooch.retrieve(file.url, file.checksum, target.name, target.parent, progressbar=True)
            if is_new and not file.checksum:
                write_text(first, sha256_of(target))
    except ValueError as error:
        raise InputError(f"{file.url} does not match its checksum; {advice}") from error
    except OSError as error:
        reason = type(error).__name__
        raise InputError(f"cannot download {file.url} ({reason}); {advice}") from error
    return target
