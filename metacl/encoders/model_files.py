"""Finding a model's files, in a folder or on the hub. A failed fetch is an error, not absence."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from metacl.errors import InputError
from metacl.storage import read_json


def find_file(model: str, *parts: str) -> Path | None:
    """The file's place on disk, or None if the model is known not to have it."""
    file = PurePosixPath(*parts)
    if file.is_absolute() or ".." in file.parts:
        raise InputError(f"it names {str(file)!r}, which is outside its folder")
    if Path(model).is_dir():
        return Path(model, file) if Path(model, file).is_file() else None

    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(model, str(file)))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError as error:
        raise InputError("it is gated; ask for access on the hub, and set HF_TOKEN") from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise InputError("it is neither a folder nor a model that the hub shows you") from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        if status == 404:
            _remember_absence(model, file)
            return None
        # The cache returns a sentinel, neither a path nor None, for a file that the hub said is
        # absent.
        if not isinstance(try_to_load_from_cache(model, str(file)), str | None):
            return None
        raise InputError(
            f"{file} is not in the cache and could not be fetched from the hub "
            f"({f'status {status}' if status else 'no connection'}); try again later, or pass "
            "a folder that holds the whole model"
        ) from error


def _remember_absence(model: str, file: PurePosixPath) -> None:
    """Record a mirror's 404 in the hub's cache, as the hub's client does for its own 404s.

    Without that record, the model could not be opened offline later.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for usual in ("modules.json", "config.json"):
        with suppress(OSError):
            known = try_to_load_from_cache(model, usual)
            snapshot = Path(
                known if isinstance(known, str) else hf_hub_download(model, usual)
            ).parent
            note = snapshot.parents[1] / ".no_exist" / snapshot.name / file
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
            return


def read_config(model: str, *parts: str) -> Any:
    """A JSON file's content, or None if the model is known not to have it."""
    path = find_file(model, *parts)
    return read_json(path) if path else None
