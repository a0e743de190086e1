"""Public files: from the user's data folder if it has them, else from their publishers."""

import gzip
import os
import re
import tarfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from metacl.errors import InputError
from metacl.storage import cache_dir, sha256_of, write_text

_ATTEMPTS = 4
_BUSY = {408, 429, 500, 502, 503, 504}
# The first bytes of each kind of file. Other kinds must not start with "<", as a web page does.
_STARTS = {".json": rb"\s*[\[{]", ".zip": rb"PK", ".gz": rb"\x1f\x8b", ".tgz": rb"\x1f\x8b"}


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

    target = cache_dir() / "downloads" / file.path
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{target}.lock"):
            _download_unless_whole(file.url, file.checksum, target)
    except InputError as error:
        raise InputError(f"{error}; {advice}") from error
    except OSError as error:
        status = _status(error)
        reason = f"status {status}" if status else type(error).__name__
        raise InputError(f"cannot download {file.url} ({reason}); {advice}") from error
    except ValueError as error:
        raise InputError(f"{file.url} does not match its checksum; {advice}") from error
    return target


@contextmanager
def opened(place: Path, member: str) -> Iterator[Any]:
    """A binary file: this member of an archive or, if `place` is no archive, `place` itself."""
    if place.suffix == ".zip":
        with zipfile.ZipFile(place) as archive:
            names = [name for name in archive.namelist() if PurePosixPath(name).match(member)]
            if not names:
                raise InputError(f"{place} holds no {member}")
            yield archive.open(names[0])
    elif place.suffix == ".tgz":
        with tarfile.open(place) as tar:
            yield tar.extractfile(member)
    else:
        with gzip.open(place) if place.suffix == ".gz" else place.open("rb") as file:
            yield file


def _download_unless_whole(url: str, checksum: str | None, target: Path) -> None:
    """Without a published checksum, that of the first download is kept, to detect later damage."""
    import pooch

    first = Path(f"{target}.sha256")
    if target.exists():
        is_damaged = not checksum and first.exists() and first.read_text() != sha256_of(target)
        if is_damaged or not _starts_right(target, url):
            target.unlink()
    is_new = not target.exists()
    pooch.retrieve(url, checksum, target.name, target.parent, downloader=_download)
    if is_new and not checksum:
        write_text(first, sha256_of(target))


def _download(url: str, draft: str, _: Any) -> None:
    """Download into pooch's temporary file, which is cached only if its checksum then matches."""
    import pooch

    for attempt in range(1, _ATTEMPTS + 1):
        try:
            pooch.HTTPDownloader(progressbar=True)(url, draft, None)
            break
        except OSError as error:
            # An error with an errno comes from the local disk, and trying again would not help.
            if attempt == _ATTEMPTS or error.errno or _status(error) not in {None, *_BUSY}:
                raise
            time.sleep(2 ** (attempt - 1))
    if not _starts_right(Path(draft), url):
        raise InputError(f"{url} sent something else than the file, such as a proxy's web page")


def _status(error: OSError) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _starts_right(path: Path, url: str) -> bool:
    with path.open("rb") as file:
        start = file.read(1000).removeprefix(b"\xef\xbb\xbf")
    return bool(re.match(_STARTS.get(Path(url).suffix, rb"\s*[^<\s]"), start))
