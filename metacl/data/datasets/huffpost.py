"""HuffPost headlines (Misra, 2018), as Bao et al. (2020) prepared them."""

import json
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch, opened
from metacl.storage import reading

ARCHIVE = PublicFile(
    "huffpost/data.zip",
    "https://people.csail.mit.edu/yujia/files/distributional-signatures/data.zip",
)
_FILE = "huffpost.json"


def load_huffpost(data_dir: Path | None = None) -> Corpus:
    """41 classes, known only by their numbers. Each line has a list of tokens and a label."""
    path = fetch(ARCHIVE, data_dir, f"huffpost/{_FILE}")
    with reading(path), opened(path, _FILE) as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
        return Corpus([" ".join(row["text"]) for row in rows], [int(row["label"]) for row in rows])
