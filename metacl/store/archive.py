"""A model as one zip file, which holds what its folder would."""

import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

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


class _Contents(NamedTuple):
    """What a zipped model holds.

    Attributes:
        root: the path of the model's folder in the file; "" unless the folder itself was zipped.
        own: the model's members, and `others` those that its owner put beside them.
    """

    manifest: dict[str, Any]
    root: str
    own: list[zipfile.ZipInfo]
    others: list[zipfile.ZipInfo]


def manifest_of_zip(path: Path) -> dict[str, Any] | None:
    """None unless the path is a zipped model."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return None
    with reading(path), zipfile.ZipFile(path) as archive:
        contents = _contents(archive)
    return contents.manifest if contents else None


def refuse_unless_replaceable_zip(path: Path, kind: str | None, replaces: Replaces) -> None:
    refuse_unless_writable(path)
    if manifest := manifest_of_zip(path):
        check_replacement(path, manifest, kind, replaces)
    elif path.exists():
        raise PlaceTaken(f"{path} already exists and is not a model; choose another")


def write_zip(model: SavedModel, path: Path, replaces: Replaces) -> None:
    """Write a new, uncompressed zip file, or replace an earlier model. Unrelated files are kept."""
    check = partial(refuse_unless_replaceable_zip, path, model.embedder.kind, replaces)
    check()
    with scratch(path) as folder, scratch(path.resolve()) as draft:
        write_model(model, folder)
        with zipfile.ZipFile(draft, "w") as archive:
            root = _keep_other_files(path, archive) if manifest_of_zip(path) else ""
            for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                archive.write(file, root + file.relative_to(folder).as_posix())
        commit(draft, path.resolve(), check)


def _keep_other_files(path: Path, new: zipfile.ZipFile) -> str:
    """Returns the path of the model's folder among them."""
    with zipfile.ZipFile(path) as old:
        contents = _contents(old)
        assert contents
        _refuse_past_the_limits(old, contents.others)
        for member in contents.others:
            with old.open(member) as source, new.open(member.filename, "w", force_zip64=True) as to:
                shutil.copyfileobj(source, to)
    return contents.root


def read_zip(path: Path, open_embedder: OpenEmbedder) -> SavedModel:
    """Nothing is unpacked until the file is known to hold a model, and then only the model."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a model: it is neither a folder nor a whole zip file")

    def read(copy: Path) -> SavedModel:
        folder = _unpack(path, copy)
        model = read_folder(folder, open_embedder)
        for part in parts_in(folder):  # so that not even a kill leaves the texts behind
            if not part.startswith("embedder-"):
                remove(folder / part)
        return model

    return read_through_a_copy(path, read)


def _unpack(path: Path, folder: Path) -> Path:
    """Returns the model's folder. `extractall` makes no links and writes nothing outside."""
    with reading(path), zipfile.ZipFile(path) as archive:
        if contents := _contents(archive):
            root, members = contents.root, contents.own
        elif set(first_export.FILES) <= set(archive.namelist()):
            root, members = "", list(map(archive.getinfo, first_export.FILES))
        else:
            raise InputError(f"{path} is not a model: it has no {MANIFEST} that metacl wrote")
        _refuse_past_the_limits(archive, members)
        try:
            archive.extractall(folder, members)
        except OSError as error:
            copy = f"a copy of {path} in the temporary folder {folder.parent}"
            raise WriteError(error.errno, error.strerror, copy) from error
    return folder / root


def _contents(archive: zipfile.ZipFile) -> _Contents | None:
    """None if it holds no model."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    for member in sorted(members, key=lambda each: each.filename.count("/")):
        *folders, name = member.filename.split("/")
        if name == MANIFEST and len(folders) <= 1 and folders not in ([""], [".."]):
            break
    else:
        return None
    if member.file_size > MAX_MANIFEST_BYTES:
        return None
    _refuse_past_the_limits(archive, [member])
    with archive.open(member) as file:
        manifest = manifest_in(file.read(member.file_size))
    if manifest is None:
        return None
    root = member.filename.removesuffix(MANIFEST)
    entries = tuple(f"{root}{entry}/" for entry in entries_of(manifest))
    own = [each for each in members if f"{each.filename}/".startswith(entries)]
    others = [each for each in members if not f"{each.filename}/".startswith(entries)]
    return _Contents(manifest, root, own, others)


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
