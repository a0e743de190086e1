"""Where a model is kept: a folder, a zip file or the Hugging Face hub."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from metacl.errors import InputError, warn
from metacl.storage import locked, read_manifest, reading
from metacl.store.archive import manifest_of_zip, read_zip, refuse_unless_replaceable_zip, write_zip
from metacl.store.folder import (
    MODEL_FORMAT,
    exclusively,
    is_model,
    read_folder,
    refuse_unless_replaceable,
    write_folder,
)
from metacl.store.hub import (
    address_of,
    bare_name,
    download,
    refuse_unless_replaceable_on_hub,
    upload,
)
from metacl.store.migrations import format2
from metacl.store.origin import Origin
from metacl.store.replacing import Replaces
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel


def load_model(place: str | Path, open_embedder: OpenEmbedder) -> SavedModel:
    path = _on_disk(place)
    if bare_name(place):
        warn(f"there is no folder {place} here, so this is the model hf://{place} from the hub")
    return read_zip(path, open_embedder) if path.is_file() else read_folder(path, open_embedder)


def values_in(place: str | Path) -> Mapping[str, Any]:
    """A model's JSON values, read without loading it. There are none in one of release 0.1."""
    path = _on_disk(place)
    if path.is_file():
        manifest = manifest_of_zip(path) or {}
    elif path.is_dir() and not is_model(path):
        return {}
    else:
        manifest = read_manifest(path / MANIFEST, "model", MODEL_FORMAT)
    with reading(path):
        if manifest.get("format_version") == 2:
            return format2.upgraded_values(format2.as_format_3(manifest)["values"])
        return manifest["values"] if manifest.get("format_version") == MODEL_FORMAT else {}


def _on_disk(place: str | Path) -> Path:
    address = address_of(place) or bare_name(place)
    return download(address) if address else Path(place)


def save_model(
    model: SavedModel,
    place: str | Path,
    texts: bool | None = None,
    replaces: Replaces = "model",
    origin: Origin | None = None,
) -> None:
    """Save a model in one commit, or raise `PlaceTaken` and change nothing.

    Args:
        texts: whether the user's texts go with it. By default they do not leave this machine.
        origin: the fitted model that a distilled one was made from.
    """
    address, path = address_of(place), Path(place)
    is_surprising = bool(address and texts is None and model.rows)
    keeps_texts = not address if texts is None else texts
    if not keeps_texts:
        model = replace(model, rows={})
    if address:
        upload(model, address, replaces)
    elif is_zip(path):
        write_zip(model, path, replaces)
    else:
        write_folder(model, path, origin.to_json(path) if origin else None, replaces)
    if address and is_surprising:
        warn(f"hf://{address.repository} has no training texts, so its model can only predict")


def check_place(place: str | Path, kind: str | None, replaces: Replaces) -> None:
    """Refuse now a place that `save_model` would refuse for a model with this kind of embedder."""
    if address := address_of(place):
        refuse_unless_replaceable_on_hub(address, kind, replaces)
    elif is_zip(Path(place)):
        refuse_unless_replaceable_zip(Path(place), kind, replaces)
    else:
        refuse_unless_replaceable(Path(place), kind, replaces)


def is_zip(path: Path) -> bool:
    return path.is_file() or (path.suffix.lower() == ".zip" and not path.is_dir())


def editing(place: str | Path) -> AbstractContextManager[object]:
    """Lock a model while it is loaded, changed and saved, so that no concurrent edit is lost."""
    path = Path(place)
    if address_of(place) or bare_name(place):
        raise InputError(f"{place} is not on this machine; save the changed model elsewhere")
    return locked(path.with_name(f".{path.name}.lock")) if path.is_file() else exclusively(path)
