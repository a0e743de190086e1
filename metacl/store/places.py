"""Where a model is kept: a folder, a zip file or the Hugging Face hub."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from metacl.errors import InputError, warn
from metacl.storage import locked, read_manifest, reading
from metacl.store import archive, folder, hub
from metacl.store.migrations import format2
from metacl.store.origin import Origin
from metacl.store.replacing import Replaces
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel


def load_model(place: str | Path, open_embedder: OpenEmbedder) -> SavedModel:
    path = _on_disk(place)
    if hub.bare_name(place):
        warn(f"there is no folder {place} here, so this is the model hf://{place} from the hub")
    read = archive.read_zip if path.is_file() else folder.read_folder
    return read(path, open_embedder)


def values_in(place: str | Path) -> Mapping[str, Any]:
    """A model's JSON values, read without loading it. There are none in one of release 0.1."""
    path = _on_disk(place)
    if path.is_file():
        manifest = archive.manifest_of_zip(path) or {}
    elif path.is_dir() and not folder.is_model(path):
        return {}
    else:
        manifest = read_manifest(path / MANIFEST, "model", folder.MODEL_FORMAT)
    with reading(path):
        if manifest.get("format_version") == 2:
            return format2.upgraded_values(format2.as_format_3(manifest)["values"])
        return manifest["values"] if manifest.get("format_version") == folder.MODEL_FORMAT else {}


def _on_disk(place: str | Path) -> Path:
    address = hub.address_of(place) or hub.bare_name(place)
    return hub.download(address) if address else Path(place)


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
    address, path = hub.address_of(place), Path(place)
    is_surprising = bool(address and texts is None and model.rows)
    keeps_texts = not address if texts is None else texts
    if not keeps_texts:
        model = replace(model, rows={})
    if address:
        hub.upload(model, address, replaces)
    elif _is_zip(path):
        archive.write_zip(model, path, replaces)
    else:
        folder.write_folder(model, path, origin.to_json(path) if origin else None, replaces)
    if address and is_surprising:
        warn(f"hf://{address.repository} has no training texts, so its model can only predict")


def check_place(place: str | Path, kind: str | None, replaces: Replaces) -> None:
    """Refuse now a place that `save_model` would refuse for a model with this kind of embedder."""
    if address := hub.address_of(place):
        hub.refuse_unless_replaceable(address, kind, replaces)
    elif _is_zip(Path(place)):
        archive.refuse_unless_replaceable(Path(place), kind, replaces)
    else:
        folder.refuse_unless_replaceable(Path(place), kind, replaces)


def _is_zip(path: Path) -> bool:
    return path.is_file() or (path.suffix.lower() == ".zip" and not path.is_dir())


def editing(place: str | Path) -> AbstractContextManager[object]:
    """Lock a model while it is loaded, changed and saved, so that no concurrent edit is lost."""
    path = Path(place)
    if hub.address_of(place) or hub.bare_name(place):
        raise InputError(f"{place} is not on this machine; save the changed model elsewhere")
    if path.is_file():
        return locked(path.with_name(f".{path.name}.lock"))
    return folder.exclusively(path)
