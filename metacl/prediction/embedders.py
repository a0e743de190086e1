"""The interface of an embedder: the part of a predictor that turns texts into vectors."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from metacl.errors import InputError

# Each kind is imported only when a model has it, so that a model loads no library that it does not
# run on. A model's folder can name one of these keys, and never a module.
EMBEDDERS = {
    "torch": ("metacl.encoders.embedder", "TorchEmbedder"),
    "onnx": ("metacl.prediction.exported", "OnnxEmbedder"),
    "table": ("metacl.prediction.distilled", "TableEmbedder"),
}


class Embedded(NamedTuple):
    """`vectors` [N, D] in fp32, and `was_cut` [N]: whether a text was past the length limit."""

    vectors: np.ndarray
    was_cut: np.ndarray


class Embedder(Protocol):
    """Texts in, an array out. Any number of threads may call `embed` at once."""

    kind: ClassVar[str]

    @property
    def size(self) -> int:
        """The width of a vector."""

    @property
    def max_length(self) -> int:
        """The most tokens that it reads of a text."""

    @property
    def close_call(self) -> float:
        """The margin in log odds under which rounding could change an answer; 0 in fp32."""

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        """Embed the texts. With `exact`, use fp32 even if the usual format is a faster one."""

    def save(self, folder: Path) -> None:
        """Write its files into a new folder."""

    @classmethod
    def load(cls, folder: Path, device: str) -> Self: ...


def embedder_class(kind: str) -> type[Embedder]:
    module, name = EMBEDDERS[kind]
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this model runs on {error.name}, which is not installed; install all of metacl, "
            "or use the model's export"
        ) from error
