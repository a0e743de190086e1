"""Temporary folders for a model that must be unpacked or converted before it can be read."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.storage import temporary_folder
from metacl.store.saved_model import SavedModel


def read_through_a_copy(source: Path, read: Callable[[Path], SavedModel]) -> SavedModel:
    """Call `read` with an empty folder. It lives as long as the embedder, which may use it."""
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        try:
            model = read(folder)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(source))) from error
        weakref.finalize(model.embedder, _release, vars(model.embedder), stack.pop_all())
    return model


def _release(attributes: dict[str, Any], folder: ExitStack) -> None:
    """Windows removes no file that is open, so the embedder lets go of its own first."""
    attributes.clear()
    folder.close()
