"""A model as one zip file, which holds what its folder would."""

import zipfile
from pathlib import Path

from metacl.errors import InputError
from metacl.storage import atomic, reading, scratch
from metacl.store.folder import read_folder, write_model
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel
from metacl.store.unpacking import read_through_a_copy

MAX_UNPACKED_BYTES = 20 * 10**9
MAX_FILES = 1000


def write_zip(model: SavedModel, path: Path) -> None:
    """Write a new zip file, or replace an earlier model.

    It is uncompressed: weights barely shrink.
    """
    if path.exists() and not (zipfile.is_zipfile(path) and _holds_a_model(path)):
        raise InputError(f"{path} already exists and is not a model; choose another")
    with scratch(path) as folder, atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        write_model(model, folder)
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(file, file.relative_to(folder))


def read_zip(path: Path, open_embedder: OpenEmbedder) -> SavedModel:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a model: it is neither a folder nor a whole zip file")
    return read_through_a_copy(path, lambda copy: read_folder(_unpack(path, copy), open_embedder))


def _unpack(path: Path, folder: Path) -> Path:
    """Returns the model's folder. `extractall` makes no links and writes nothing outside."""
    with reading(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) > MAX_FILES or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
            limits = f"{MAX_FILES:,} files and {MAX_UNPACKED_BYTES // 10**9} GB"
            raise InputError(f"{path} unpacks to more than the limits of {limits}")
        archive.extractall(folder)
    # If the model's folder itself was zipped, the manifest is one level down.
    manifests = [*folder.glob(MANIFEST), *folder.glob(f"*/{MANIFEST}")]
    return manifests[0].parent if manifests else folder


def _holds_a_model(path: Path) -> bool:
    with reading(path), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
