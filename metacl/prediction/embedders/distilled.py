"""The embedder of a distilled model: a table of token vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from metacl.numerics import unit_length
from metacl.reading import Embedded, TextReader
from metacl.storage import reading
from metacl.tensor_files import load_arrays, save_arrays


class TableEmbedder:
    """A text's embedding is the sum of its tokens' vectors, at length 1.

    Attributes:
        table: [vocabulary, D] in fp16.
    """

    kind: ClassVar[str] = "table"
    rounding_margin = 0.0

    def __init__(self, reader: TextReader, table: np.ndarray) -> None:
        if len(table) < reader.tokenizer.get_vocab_size():
            raise ValueError("it has fewer vectors than the tokenizer has tokens")
        self.reader, self.table = reader, table.astype(np.float16)
        self.size, self.max_length = table.shape[1], reader.max_length
        self.readers = [reader]
        self._vectors = self.table.astype(np.float32)  # NumPy is slow at sums in fp16

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        rows, was_cut = self.reader.token_ids(texts)
        sums = np.empty((len(rows), self.size), dtype=np.float32)
        for row, ids in zip(sums, rows, strict=True):
            self._vectors.take(ids, axis=0).sum(0, out=row)
        return Embedded(unit_length(sums), was_cut)

    def save(self, folder: Path) -> None:
        self.reader.save(folder)
        save_arrays(folder / "table.safetensors", {"table": self.table})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / "table.safetensors"):
            return cls(TextReader.load(folder), load_arrays(folder / "table.safetensors")["table"])
