"""A model as one zip file, which holds what its folder would."""

import re
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.storage import (
    PlaceTaken,
    WriteError,
    commit,
    reading,
    refuse_unless_writable,
    remove,
    scratch,
)
from metacl.store.folder import read_folder, write_model
from metacl.store.migrations import first_export
from metacl.store.parts import parts_in
from metacl.store.replacing import Replaces, check_replacement, entries_of, manifest_in
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel
from metacl.store.unpacking import read_through_a_copy

MAX_UNPACKED_BYTES = 20 * 10**9
MAX_FILES = 1000
MAX_MANIFEST_BYTES = 10**8
# Most of a model is weights and embeddings, which barely shrink.
MAX_COMPRESSION = 20
_BYTES_AT_ANY_COMPRESSION = 10**7
# At the top, or one folder down where the folder itself was zipped.
_MANIFEST_PATH = re.compile(rf"(?!\.\./)([^/\\:]+/)?{re.escape(MANIFEST)}")


def manifest_of_zip(path: Path) -> dict[str, Any] | None:
    """None unless the path is a zipped model."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return None
    with reading(path), zipfile.ZipFile(path) as archive:
        return _find_model(archive)[1]


def refuse_unless_replaceable(path: Path, kind: str | None, replaces: Replaces) -> None:
    refuse_unless_writable(path)
    if manifest := manifest_of_zip(path):
        with zipfile.ZipFile(path) as archive:
            files = [Path(name).name for name in archive.namelist()]
        check_replacement(path, manifest, files, kind, replaces)
    elif path.exists():
        raise PlaceTaken(f"{path} already exists and is not a model; choose another")


def write_zip(model: SavedModel, path: Path, replaces: Replaces) -> None:
    """Write a new, uncompressed zip file, or replace an earlier model. Unrelated files are kept."""
    check = partial(refuse_unless_replaceable, path, model.embedder.kind, replaces)
    check()
    with scratch(path) as folder, scratch(path.resolve()) as draft:
        write_model(model, _unpack(path, folder, own=False) if manifest_of_zip(path) else folder)
        with zipfile.ZipFile(draft, "w") as archive:
            for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                archive.write(file, file.relative_to(folder))
        commit(draft, path.resolve(), check)


def read_zip(path: Path, open_embedder: OpenEmbedder) -> SavedModel:
    """Nothing is unpacked until the file is known to hold a model, and then only the model."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a model: it is neither a folder nor a whole zip file")

    def read(copy: Path) -> SavedModel:
        folder = _unpack(path, copy, own=True)
        model = read_folder(folder, open_embedder)
        for part in parts_in(folder):  # so that not even a kill leaves the texts behind
            if not part.startswith("embedder-"):
                remove(folder / part)
        return model

    return read_through_a_copy(path, read)


def _unpack(path: Path, folder: Path, own: bool) -> Path:
    """Unpack the model's `own` files, or else the others. Returns the model's folder.

    `extractall` makes no links and writes nothing outside.
    """
    with reading(path), zipfile.ZipFile(path) as archive:
        root, manifest = _find_model(archive)
        if not (manifest or set(first_export.FILES) <= set(archive.namelist())):
            raise InputError(f"{path} is not a model: it has no {MANIFEST} that metacl wrote")
        names = entries_of(manifest) if manifest else first_export.FILES
        entries = tuple(f"{root}{name}/" for name in names)
        members = [m for m in archive.infolist() if f"{m.filename}/".startswith(entries) == own]
        _refuse_past_the_limits(archive, members)
        try:
            archive.extractall(folder, members)
        except OSError as error:
            copy = f"a copy of {path} in the temporary folder {folder.parent}"
            raise WriteError(error.errno, error.strerror, copy) from error
    return folder / root


def _find_model(archive: zipfile.ZipFile) -> tuple[str, dict[str, Any] | None]:
    """The model's folder in the file, and its manifest if there is one."""
    names = sorted(filter(_MANIFEST_PATH.fullmatch, archive.namelist()), key=len)
    member = archive.getinfo(names[0]) if names else None
    if member is None or member.file_size > MAX_MANIFEST_BYTES:
        return "", None
    _refuse_past_the_limits(archive, [member])
    with archive.open(member) as file:
        return member.filename.removesuffix(MANIFEST), manifest_in(file.read(member.file_size))


def _refuse_past_the_limits(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> None:
    path = Path(archive.filename or "")
    most_bytes = _BYTES_AT_ANY_COMPRESSION + MAX_COMPRESSION * path.stat().st_size
    unpacked = sum(member.file_size for member in members)
    if len(members) > MAX_FILES or unpacked > min(most_bytes, MAX_UNPACKED_BYTES):
        raise InputError(
            f"{path} unpacks to more than the limits of {MAX_FILES:,} files, "
            f"{MAX_UNPACKED_BYTES // 10**9} GB and {MAX_COMPRESSION} times its own size"
        )
    # With the other methods, `zipfile` does not bound the memory that one read takes.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(f"{path} is compressed with another method than Deflate; unpack it first")
