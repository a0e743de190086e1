"""HuffPost headlines (Misra, 2018), as Bao et al. (2020) prepared them."""

import json
import zipfile
from pathlib import Path, PurePosixPath

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.errors import InputError
from metacl.storage import reading

ARCHIVE = PublicFile(
    "huffpost/data.zip",
    "https://people.csail.mit.edu/yujia/files/distributional-signatures/data.zip",
)
_FILE = "huffpost.json"


def load_huffpost(data_dir: Path | None = None) -> Corpus:
    """41 classes, known only by their numbers. Each line has a list of tokens and a label."""
    path = fetch(ARCHIVE, data_dir, f"huffpost/{_FILE}")
    with reading(path):
        rows = [json.loads(line) for line in _content(path).splitlines() if line.strip()]
        return Corpus([" ".join(row["text"]) for row in rows], [int(row["label"]) for row in rows])


def _content(path: Path) -> bytes:
    if path.name == _FILE:
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if PurePosixPath(name).name == _FILE:
                return archive.read(name)
    raise InputError(f"{path} holds no {_FILE}")
