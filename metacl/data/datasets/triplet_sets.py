"""HUFF, FEWREL, COV-C and AMZN as Wei et al. (2021) prepared them: `label<TAB>text` lines."""

from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch, opened
from metacl.errors import InputError
from metacl.storage import reading

FOLDERS = {"huff": "huff", "fewrel": "fewrel", "covid": "covidclu", "amzn": "amzn"}
ARCHIVE = PublicFile(
    "triplet/data.zip",
    "https://github.com/jasonwei20/triplet-loss/raw/master/data.zip",
    "sha256:f4cfac50c6abbab520cffa0802732ac3fb87561588a18fa4d96291902dd35f36",
)


def load_triplet_set(name: str, part: str, data_dir: Path | None = None) -> Corpus:
    """The `train` or `test` part of one of `FOLDERS`."""
    member = f"{FOLDERS[name]}/{part}.txt"
    path = fetch(ARCHIVE, data_dir, f"triplet/{member}")
    with reading(path), opened(path, f"data/{member}") as file:
        lines = file.read().decode("utf-8-sig").split("\n")
    texts, labels = [], []
    for number, line in enumerate(lines, 1):
        label, _, text = line.partition("\t")
        if text.strip():
            texts.append(text.strip())
            labels.append(label.strip())
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected a label, a tab and a text")
    return Corpus(texts, labels)
