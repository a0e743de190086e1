"""Labelled texts: the corpus, users' files, the benchmarks and word vectors.

Most names load on first use, so that reading a table does not import torch, as `Corpus` does.
"""

import importlib
from typing import TYPE_CHECKING, Any

from metacl.text import SpannedText, spans_of

if TYPE_CHECKING:
    from metacl.data.corpus import Corpus, Splits
    from metacl.data.datasets.catalogue import load_benchmark
    from metacl.data.files import read_corpus
    from metacl.data.vectors import WordVectors, load_vectors

__all__ = [
    "Corpus",
    "SpannedText",
    "Splits",
    "WordVectors",
    "load_benchmark",
    "load_vectors",
    "read_corpus",
    "spans_of",
]

_HOMES = {
    "Corpus": "corpus",
    "Splits": "corpus",
    "WordVectors": "vectors",
    "load_benchmark": "datasets.catalogue",
    "load_vectors": "vectors",
    "read_corpus": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metacl.data' has no attribute {name!r}")
    return getattr(importlib.import_module(f"metacl.data.{_HOMES[name]}"), name)
