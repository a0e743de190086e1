"""A model as a folder.

`model.json` names the model's parts. A save writes the new parts, replaces `model.json` in one
rename, and then removes the parts that it no longer names. So the folder holds one whole model at
every instant.
"""

import hashlib
import json
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from metacl.errors import InputError, warn
from metacl.storage import (
    atomic,
    locked,
    read_json,
    read_manifest,
    reading,
    refuse_to_overwrite,
    remove,
    remove_abandoned,
    write_json,
)
from metacl.store.migrations import first_export, format1, format2
from metacl.store.origin import warn_if_stale
from metacl.store.parts import parts_in, read_parts, write_parts
from metacl.store.replacing import Replaces, check_replacement, entries_of, is_manifest
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel
from metacl.version import __version__

MODEL_FORMAT = 3
_LOCK = ".lock"


def is_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and is_manifest(read_json(folder / MANIFEST))


def version_of(path: Path) -> tuple[int, ...] | None:
    """A value that changes whenever the model in this folder or zip file is saved anew."""
    try:
        status = (path / MANIFEST if path.is_dir() else path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def exclusively(folder: Path) -> AbstractContextManager[object]:
    """Keep other writers out of a model's folder, so that reading and saving it are one step."""
    if not is_model(folder):
        raise InputError(f"{folder} is not a model: it has no {MANIFEST}")
    return locked(folder / _LOCK)


def refuse_unless_replaceable(folder: Path, kind: str | None, replaces: Replaces) -> None:
    """Refuse a folder that is neither empty nor holds a model that this `kind` may replace."""
    if is_model(folder):
        manifest = read_manifest(folder / MANIFEST, "model", MODEL_FORMAT)
        check_replacement(folder, manifest, [f.name for f in folder.iterdir()], kind, replaces)
    else:
        refuse_to_overwrite(folder)


def write_folder(
    model: SavedModel, folder: Path, origin: dict[str, Any] | None, replaces: Replaces
) -> None:
    """Save into a new or empty folder, or over an earlier model. Unrelated files are kept.

    Args:
        origin: for an exported or distilled model, the `Origin` that it was made from, as JSON.
    """
    if not is_model(folder):
        refuse_to_overwrite(folder)
        with atomic(folder) as draft:
            write_model(model, draft, origin)
        return
    with exclusively(folder):
        refuse_unless_replaceable(folder, model.embedder.kind, replaces)
        earlier = read_json(folder / MANIFEST)
        used = write_model(model, folder, origin, list(earlier.get("parts", {}).values()))
        for name in (parts_in(folder) | entries_of(earlier)) - {MANIFEST, *used.values()}:
            remove(folder / name)
        remove_abandoned(folder.resolve().parent)
    if stale := [name for name in ("onnx", "report.html") if (folder / name).exists()]:
        warn(f"{' and '.join(stale)} in {folder} still come from the earlier model")


def write_model(
    model: SavedModel,
    folder: Path,
    origin: dict[str, Any] | None = None,
    in_place: list[str] | None = None,
) -> dict[str, str]:
    """Write the parts and then the manifest, with no check of the folder. Returns the parts."""
    parts = write_parts(model, folder, in_place or [])
    manifest = {
        "format_version": MODEL_FORMAT,
        "metacl_version": __version__,
        "embedder": model.embedder.kind,
        "parts": parts,
        "arrays": list(model.arrays),
        "values": dict(model.values),
        "origin": origin,
    }
    write_json(folder / MANIFEST, manifest)
    return parts


def read_folder(folder: Path, open_embedder: OpenEmbedder) -> SavedModel:
    """Read the model in a folder. If a save replaces it meanwhile, read the new one."""
    if first_export.is_first_export(folder):
        return format2.upgraded(first_export.read_first_export(folder, open_embedder))
    version = version_of(folder)
    try:
        return _read(folder, open_embedder)
    except InputError:
        if version_of(folder) == version:
            raise
    # A concurrent save removed a part. Retry under the lock, or frequent saves could make every
    # attempt fail.
    with exclusively(folder) if os.access(folder, os.W_OK) else nullcontext():
        return read_folder(folder, open_embedder)


def _read(folder: Path, open_embedder: OpenEmbedder) -> SavedModel:
    manifest = read_manifest(folder / MANIFEST, "model", MODEL_FORMAT)
    with reading(folder / MANIFEST):
        if manifest["format_version"] == 1:
            model = format2.upgraded(format1.read_format_1(folder, manifest, open_embedder))
        elif manifest["format_version"] == 2:
            model = read_parts(folder, format2.as_format_3(manifest), open_embedder)
            model = format2.upgraded(model)
        else:
            model = read_parts(folder, manifest, open_embedder)
        warn_if_stale(folder, manifest.get("origin"))
    # A part's name is a digest of its files, so the manifest stands for the whole content.
    content = json.dumps(manifest | {"origin": None, "metacl_version": None}, sort_keys=True)
    return replace(model, digest=hashlib.sha256(content.encode()).hexdigest()[:16])
