"""What a saved model holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MANIFEST = "model.json"

# Makes an embedder from its kind and the folder that its `save` wrote.
OpenEmbedder = Callable[[str, Path], Any]


class SavedRows(NamedTuple):
    """A table of the user's texts: its columns as JSON values, and its embeddings [N, D]."""

    columns: dict[str, Any]
    embeddings: np.ndarray


@dataclass(frozen=True)
class SavedModel:
    """A model as plain data. The store keeps whatever names it is given.

    Attributes:
        values: JSON values.
        arrays: named groups of named arrays.
        rows: named tables. Nothing else holds the user's texts, so a copy without these has none.
        embedder: any object with a `kind` and a `save(folder)` that writes its own files.
        digest: of the content that was read, whether from a folder, a zip file or the hub.
    """

    values: Mapping[str, Any]
    arrays: Mapping[str, Mapping[str, np.ndarray]]
    rows: Mapping[str, SavedRows]
    embedder: Any
    digest: str = field(default="", kw_only=True)
