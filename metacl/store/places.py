"""Where a model is kept: a folder, a zip file or the Hugging Face hub."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from metacl.errors import InputError, warn
from metacl.storage import locked
from metacl.store.archive import read_zip, refuse_unless_replaceable_zip, write_zip
from metacl.store.folder import exclusively, read_folder, refuse_unless_replaceable, write_folder
from metacl.store.hub import (
    address_of,
    bare_name,
    download,
    refuse_unless_replaceable_on_hub,
    upload,
)
from metacl.store.origin import Origin
from metacl.store.replacing import Replaces
from metacl.store.saved_model import OpenEmbedder, SavedModel


def load_model(place: str | Path, open_embedder: OpenEmbedder) -> SavedModel:
    if address := address_of(place):
        return read_folder(download(address), open_embedder)
    if address := bare_name(place):
        folder = download(address)
        warn(f"there is no folder {place} here, so this is the model hf://{place} from the hub")
        return read_folder(folder, open_embedder)
    if Path(place).is_file():
        return read_zip(Path(place), open_embedder)
    return read_folder(Path(place), open_embedder)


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
    leaves_texts_behind = address and texts is None and model.rows
    if not (texts or texts is None) or leaves_texts_behind:
        model = replace(model, rows={})
    if address:
        upload(model, address, replaces)
    elif _is_zip(path):
        write_zip(model, path, replaces)
    else:
        write_folder(model, path, origin.to_json(path) if origin else None, replaces)
    if address and leaves_texts_behind:
        warn(f"hf://{address.repository} has no training texts, so its model can only predict")


def check_place(place: str | Path, kind: str | None, replaces: Replaces) -> None:
    """Refuse now a place that `save_model` would refuse for a model with this kind of embedder."""
    if address := address_of(place):
        refuse_unless_replaceable_on_hub(address, kind, replaces)
    elif _is_zip(Path(place)):
        refuse_unless_replaceable_zip(Path(place), kind, replaces)
    else:
        refuse_unless_replaceable(Path(place), kind, replaces)


def _is_zip(path: Path) -> bool:
    return is_zip_name(path) or path.is_file()


def editing(place: str | Path) -> AbstractContextManager[None]:
    """Lock a model while it is loaded, changed and saved, so that no concurrent edit is lost."""
    path = Path(place)
    if address_of(place) or bare_name(place):
        raise InputError(f"{place} is not on this machine; save the changed model elsewhere")
    return locked(path.with_name(f".{path.name}.lock")) if path.is_file() else exclusively(path)


def is_zip_name(place: str | Path) -> bool:
    return Path(place).suffix.lower() == ".zip" and not Path(place).is_dir()
