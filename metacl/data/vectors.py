"""Pretrained word vectors, from GloVe's text format."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metacl.data.datasets.download import PublicFile, fetch, opened
from metacl.errors import InputError
from metacl.storage import reading

GLOVE = "glove.6B.50d"
ARCHIVE = PublicFile(
    "glove/glove.6B.zip",
    "https://nlp.stanford.edu/data/glove.6B.zip",
    "sha256:617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
)
_PUBLISHED = [f"glove.6B.{size}d" for size in (50, 100, 200, 300)]


class WordVectors(NamedTuple):
    """The words (`itos`) and their [words, size] `vectors`, named as in torchtext's `Vectors`."""

    itos: list[str]
    vectors: Any


def load_vectors(name: str = GLOVE, data_dir: Path | None = None) -> WordVectors:
    """One of GloVe 6B's sizes by name, or any file of `word number number ...` lines."""
    path = Path(name)
    if name in _PUBLISHED:
        path = fetch(ARCHIVE, data_dir, f"glove/{name}.txt", f"glove/{name}.txt.gz")
    words: list[str] = []
    rows: list[np.ndarray] = []
    with reading(path), opened(path, f"{name}.txt") as lines:
        for number, line in enumerate(lines, 1):
            fields = line.split()
            is_word2vec_header = number == 1 and len(fields) == 2 and line[:1].isdigit()
            if not fields or is_word2vec_header:
                continue
            try:
                words.append(fields[0].decode("utf-8-sig"))
                rows.append(np.array(fields[1:], dtype=np.float32))
                if not 0 < len(rows[-1]) == len(rows[0]) or not np.isfinite(rows[-1].sum()):
                    raise ValueError(f"expected a word and {len(rows[0]) or 'its'} numbers")
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
        return WordVectors(words, np.stack(rows))
