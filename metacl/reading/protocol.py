"""The interface of an embedder: the part of a predictor that turns texts into vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from metacl.reading.tokens import TextReader

TEXTS_AT_A_TIME = 4096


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
    def readers(self) -> Sequence[TextReader]:
        """How each of its transformers reads a text; none for another kind of encoder."""

    @property
    def rounding_margin(self) -> float:
        """The margin in log odds under which rounding could change an answer; 0 in fp32."""

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        """Embed the texts. With `exact`, use fp32 even if the usual format is a faster one."""

    def save(self, folder: Path) -> None:
        """Write its files into a new folder."""
