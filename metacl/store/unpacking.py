"""Temporary folders for a model that must be unpacked or converted before it can be read."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from metacl.errors import InputError
from metacl.store.saved_model import SavedModel


def read_through_a_copy(source: Path, read: Callable[[Path], SavedModel]) -> SavedModel:
    """Call `read` with an empty folder. It lives as long as the embedder, which may use it."""
    folder = Path(tempfile.mkdtemp(prefix="metacl-"))
    try:
        model = read(folder)
    except BaseException as error:
        shutil.rmtree(folder)
        if isinstance(error, InputError):
            raise InputError(str(error).replace(str(folder), str(source))) from error
        raise
    weakref.finalize(model.embedder, shutil.rmtree, folder, ignore_errors=True)
    return model
