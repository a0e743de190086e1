"""Named arrays in a safetensors file, with a checksum."""

import errno
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from metacl.storage import WriteError, atomic, reading


class TensorFiles(NamedTuple):
    """Writes and reads the tensors of one library.

    Attributes:
        framework: the library's name in safetensors.
        save_file: safetensors' writer for that library.
        bytes_of: gives the memory of a contiguous tensor.
    """

    framework: str
    save_file: Callable[..., None]
    bytes_of: Callable[[Any], Any]

    def write(self, path: Path, tensors: dict[str, Any], **metadata: str) -> None:
        with atomic(path) as draft:
            draft.touch()
            usual_mode = draft.stat().st_mode
            try:
                self.save_file(tensors, draft, {**metadata, "crc32": self._checksum(tensors)})
            except SafetensorError as error:
                raise WriteError(errno.EIO, str(error), str(draft)) from error
            draft.chmod(usual_mode)  # safetensors makes a file that only its owner can read

    def read(self, path: Path) -> tuple[dict[str, Any], dict[str, str]]:
        """The tensors, which may be mapped from the file, and the metadata."""
        with reading(path), safe_open(path, self.framework) as file:
            names, metadata = file.keys(), file.metadata()
            tensors = {name: file.get_tensor(name) for name in names}
            if metadata["crc32"] != self._checksum(tensors):
                raise ValueError("its numbers do not match their checksum")
        return tensors, metadata

    def _checksum(self, tensors: Mapping[str, Any]) -> str:
        total = 0
        for name in sorted(tensors):
            total = zlib.crc32(self.bytes_of(tensors[name]), total)
        return str(total)


_NUMPY = TensorFiles("np", save_file, lambda array: array.reshape(-1).view(np.uint8))


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    _NUMPY.write(path, {name: np.asarray(array, order="C") for name, array in arrays.items()})


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays are read-only, because threads share them."""
    arrays, _ = _NUMPY.read(path)
    for array in arrays.values():
        array.setflags(write=False)
    return arrays
