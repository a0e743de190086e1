"""Where a model is kept: a folder, a zip file or the Hugging Face hub."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from metacl.errors import InputError, warn
from metacl.storage import locked
from metacl.store.archive import read_zip, write_zip
from metacl.store.folder import exclusively, read_folder, write_folder
from metacl.store.hub import address_of, bare_name, download, upload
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


def save_model(model: SavedModel, place: str | Path, texts: bool | None = None) -> None:
    """Save a model, with its `texts` or without. By default they do not leave this machine."""
    address = address_of(place)
    if texts is None:
        texts = address is None
    if not texts:
        model = replace(model, rows={})
    if address:
        upload(model, address)
    elif is_zip_name(place) or Path(place).is_file():
        write_zip(model, Path(place))
    else:
        write_folder(model, Path(place))


def editing(place: str | Path) -> AbstractContextManager[None]:
    """Lock a model while it is loaded, changed and saved, so that no concurrent edit is lost."""
    path = Path(place)
    if address_of(place) or bare_name(place):
        raise InputError(f"{place} is not on this machine; save the changed model elsewhere")
    return locked(path.with_name(f".{path.name}.lock")) if path.is_file() else exclusively(path)


def is_zip_name(place: str | Path) -> bool:
    return Path(place).suffix.lower() == ".zip" and not Path(place).is_dir()
