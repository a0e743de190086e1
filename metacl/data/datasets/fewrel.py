"""FewRel (Han et al., 2018): sentences that state a relation between a head and a tail entity."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.errors import InputError
from metacl.storage import read_json
from metacl.tables.formats.fewrel_json import fewrel_rows, is_fewrel

__all__ = ["is_fewrel", "load_fewrel", "parse_fewrel", "read_relation_names"]

_HOME = "https://raw.githubusercontent.com/thunlp/FewRel/master/data"
_CHECKSUMS = {
    "train_wiki": None,  # unknown, so the checksum of the first download is recorded
    "val_wiki": "sha256:76bb44c2485b6faed358a3ce040eadafcc8a8835245cd7e6afc1bef672d4a0bf",
    "pid2name": "sha256:eeedd25512a8e4c2bc06b78009836d27de81807bcba6ed929debd5cd713c07ea",
}
TRAIN, VALIDATION, NAMES = (
    PublicFile(f"fewrel/{name}.json", f"{_HOME}/{name}.json", checksum)
    for name, checksum in _CHECKSUMS.items()
)


def load_fewrel(data_dir: Path | None = None) -> Corpus:
    """All 80 public relations, with their names and descriptions."""
    texts, labels = [], []
    for file in (TRAIN, VALIDATION):
        path = fetch(file, data_dir)
        part = parse_fewrel(read_json(path), path)
        texts += part.texts
        labels += part.labels
    return Corpus(texts, labels, read_relation_names(fetch(NAMES, data_dir)))


def read_relation_names(path: Path) -> dict[str, str]:
    """From a file like pid2name.json: {relation: [name, description]}."""
    try:
        entries = TypeAdapter(dict[str, str | list[str]]).validate_python(read_json(path))
    except ValidationError as error:
        raise InputError(f"{path} must map each relation to [name, description]") from error
    return {
        label: words if isinstance(words, str) else ": ".join(words)
        for label, words in entries.items()
    }


def parse_fewrel(content: Any, path: Path) -> Corpus:
    return Corpus(*fewrel_rows(content, path))
