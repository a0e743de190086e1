"""DBpedia Ontology (Zhang et al., 2015): Wikipedia abstracts in 14 classes."""

import csv
import io
import re
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch, opened
from metacl.storage import reading

ARCHIVE = PublicFile(
    "dbpedia/dbpedia_csv.tgz", "https://s3.amazonaws.com/fast-ai-nlp/dbpedia_csv.tgz"
)


def load_dbpedia(data_dir: Path | None = None) -> Corpus:
    """The rows of train.csv, each a title and its abstract."""
    source = fetch(ARCHIVE, data_dir, "dbpedia/dbpedia_csv")
    with reading(source):
        classes = _read(source, "classes.txt").split()
        rows = list(csv.reader(io.StringIO(_read(source, "train.csv"))))
        texts = [f"{title} {abstract}".strip() for _, title, abstract in rows]
        labels = [classes[int(number) - 1] for number, _, _ in rows]
    descriptions = {name: re.sub(r"\B([A-Z])", r" \1", name).lower() for name in classes}
    return Corpus(texts, labels, descriptions)


def _read(source: Path, name: str) -> str:
    with opened(source / name if source.is_dir() else source, f"dbpedia_csv/{name}") as file:
        return file.read().decode()
