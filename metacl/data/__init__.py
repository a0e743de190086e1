"""Labelled texts: the corpus, users' files, the benchmarks and word vectors."""

from metacl.data.corpus import Corpus, Splits
from metacl.data.datasets.catalogue import load_benchmark
from metacl.data.files import read_corpus
from metacl.data.vectors import WordVectors, load_vectors
from metacl.text import SpannedText

__all__ = [
    "Corpus",
    "SpannedText",
    "Splits",
    "WordVectors",
    "load_benchmark",
    "load_vectors",
    "read_corpus",
]
