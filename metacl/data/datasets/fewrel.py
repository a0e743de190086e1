"""FewRel (Han et al., 2018): sentences that state a relation between a head and a tail entity."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.errors import InputError
from metacl.storage import read_json
from metacl.tables.layouts.fewrel_json import fewrel_rows

_HOME = "https://raw.githubusercontent.com/thunlp/FewRel/master/data"
_CHECKSUMS = {
    "train_wiki": None,  # unknown, so the checksum of the first download is recorded
    "val_wiki": "sha256:76bb44c2485b6faed358a3ce040eadafcc8a8835245cd7e6afc1bef672d4a0bf",
    "pid2name": "sha256:eeedd25512a8e4c2bc06b78009836d27de81807bcba6ed929debd5cd713c07ea",
    "val_pubmed": None,
}
TRAIN, VALIDATION, NAMES, PUBMED = (
    PublicFile(f"fewrel/{name}.json", f"{_HOME}/{name}.json", checksum)
    for name, checksum in _CHECKSUMS.items()
)


def load_fewrel(data_dir: Path | None = None) -> Corpus:
    """All 80 public relations, with their names and descriptions."""
    train, validation = _read(TRAIN, data_dir), _read(VALIDATION, data_dir)
    texts, labels = train.texts + validation.texts, train.labels + validation.labels
    return Corpus(texts, labels, read_relation_names(fetch(NAMES, data_dir)))


def load_pubmed(data_dir: Path | None = None) -> Corpus:
    """FewRel 2.0's 10 public biomedical relations (Gao et al., 2019), with no descriptions."""
    return _read(PUBMED, data_dir)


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


def _read(file: PublicFile, data_dir: Path | None) -> Corpus:
    path = fetch(file, data_dir)
    return Corpus(*fewrel_rows(read_json(path), path))
