"""HUFF, FEWREL, COV-C and AMZN as Wei et al. (2021) prepared them: `label<TAB>text` lines."""

from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.download import PublicFile, fetch
from metacl.errors import InputError
from metacl.storage import reading

FOLDERS = {"huff": "huff", "fewrel": "fewrel", "covid": "covidclu", "amzn": "amzn"}


def load_triplet_set(name: str, part: str, data_dir: Path | None = None) -> Corpus:
    """The `train` or `test` part of one of `FOLDERS`."""
    path = fetch(PublicFile(f"triplet/{FOLDERS[name]}/{part}.txt"), data_dir)
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    texts, labels = [], []
    for number, line in enumerate(lines, 1):
        label, _, text = line.partition("\t")
        if text.strip():
            texts.append(text.strip())
            labels.append(label.strip())
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected a label, a tab and a text")
    return Corpus(texts, labels)
