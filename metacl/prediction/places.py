"""Where a model is kept: a folder, a zip file or the Hugging Face hub."""

from contextlib import AbstractContextManager
from pathlib import Path

from metacl.errors import InputError, warn
from metacl.prediction import archive, hub
from metacl.prediction.folder import exclusively, read_folder, write_folder
from metacl.prediction.predictor import Predictor
from metacl.storage import locked


def load_model(place: str | Path, device: str = "auto") -> Predictor:
    if address := hub.address_of(place):
        return read_folder(hub.download(address), device)
    if address := hub.bare_name(place):
        folder = hub.download(address)
        warn(f"there is no folder {place} here, so this is the model hf://{place} from the hub")
        return read_folder(folder, device)
    if Path(place).is_file():
        return archive.read_zip(Path(place), device)
    return read_folder(Path(place), device)


def save_model(predictor: Predictor, place: str | Path) -> None:
    if address := hub.address_of(place):
        hub.upload(predictor, address)
    elif is_zip_name(place) or Path(place).is_file():
        archive.write_zip(predictor, Path(place))
    else:
        write_folder(predictor, Path(place))


def editing(place: str | Path) -> AbstractContextManager[None]:
    """Lock a model while it is loaded, changed and saved, so that no concurrent edit is lost."""
    path = Path(place)
    if hub.address_of(place) or hub.bare_name(place):
        raise InputError(f"{place} is not on this machine; save the changed model elsewhere")
    return locked(path.with_name(f".{path.name}.lock")) if path.is_file() else exclusively(path)


def is_zip_name(place: str | Path) -> bool:
    return Path(place).suffix.lower() == ".zip" and not Path(place).is_dir()
