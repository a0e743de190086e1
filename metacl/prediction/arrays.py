"""Arithmetic on rows of numbers, and named arrays as a file."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from metacl.storage import reading, write_bytes


def unit_length(rows: np.ndarray) -> np.ndarray:
    """[N, D] with each row scaled to length 1. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def softmax(logits: np.ndarray) -> np.ndarray:
    """[N, C] -> [N, C]"""
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def highest_columns(values: np.ndarray, count: int) -> np.ndarray:
    """[N, C] -> [N, count] with the highest value's column first. The earlier column wins a tie."""
    if count == 1:
        return values.argmax(1)[:, None]
    return np.argsort(-values, axis=1, kind="stable")[:, :count]


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a safetensors file with a checksum."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_bytes(path, save(contiguous, {"crc32": _checksum(contiguous)}))


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays are read-only, because threads share them."""
    with reading(path), safe_open(path, "np") as file:
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        if file.metadata()["crc32"] != _checksum(arrays):
            raise ValueError("its numbers do not match their checksum")
    for array in arrays.values():
        array.setflags(write=False)
    return arrays


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, total)
    return str(total)
