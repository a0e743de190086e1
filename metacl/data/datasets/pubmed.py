"""FewRel 2.0's biomedical relations (Gao et al., 2019), which test a change of domain."""

from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.data.datasets.fewrel import parse_fewrel
from metacl.storage import read_json

VALIDATION = PublicFile(
    "fewrel/val_pubmed.json",
    "https://raw.githubusercontent.com/thunlp/FewRel/master/data/val_pubmed.json",
)


def load_pubmed(data_dir: Path | None = None) -> Corpus:
    """The 10 public relations, which have no descriptions. The test set is hidden."""
    path = fetch(VALIDATION, data_dir)
    return parse_fewrel(read_json(path), path)
