"""A model as one zip file, which holds what its folder would."""

import shutil
import tempfile
import weakref
import zipfile
from pathlib import Path

from metacl.errors import InputError
from metacl.prediction.folder import MANIFEST, read_folder, write_folder
from metacl.prediction.predictor import Predictor
from metacl.storage import atomic, reading, scratch

MAX_UNPACKED_BYTES = 20 * 10**9
MAX_FILES = 1000


def write_zip(predictor: Predictor, path: Path) -> None:
    """Write a new zip file, or replace an earlier model.

    It is uncompressed: weights barely shrink.
    """
    if path.exists() and not (zipfile.is_zipfile(path) and _holds_a_model(path)):
        raise InputError(f"{path} already exists and is not a model; choose another")
    with scratch(path) as folder, atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        write_folder(predictor, folder)
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(file, file.relative_to(folder))


def read_zip(path: Path, device: str) -> Predictor:
    """Load a zipped model.

    It is unpacked into a temporary folder that lives as long as the embedder, which may memory-map
    its files.
    """
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a model: it is neither a folder nor a whole zip file")
    folder = Path(tempfile.mkdtemp(prefix="metacl-"))
    try:
        predictor = read_folder(_unpack(path, folder), device)
    except BaseException as error:
        shutil.rmtree(folder)
        if isinstance(error, InputError):
            raise InputError(str(error).replace(str(folder), str(path))) from error
        raise
    weakref.finalize(predictor.embedder, shutil.rmtree, folder, ignore_errors=True)
    return predictor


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
