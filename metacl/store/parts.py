"""A model's parts. Each is a folder that is named after its content, and is never changed."""

import hashlib
import re
import stat
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from metacl.storage import commit, read_json, scratch, sha256_of, write_json
from metacl.store.saved_model import OpenEmbedder, SavedModel, SavedRows
from metacl.tensor_files import load_arrays, save_arrays

PART_NAME = re.compile(r"[a-z_]+-[0-9a-f]{16}")
_ROWS, _EMBEDDINGS = "rows.json", "embeddings.safetensors"
# The part that each embedder was loaded from or saved as, so that it is not written again.
_embedder_parts: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def write_parts(model: SavedModel, folder: Path, in_place: list[str]) -> dict[str, str]:
    """Write the parts, and return their names by role. `in_place` are the folder's whole parts."""
    embedder_part = _embedder_parts.get(model.embedder, "")
    if not (embedder_part in in_place and (folder / embedder_part).is_dir()):
        embedder_part = _write_part(folder, "embedder", model.embedder.save)
        _embedder_parts[model.embedder] = embedder_part
    parts = {
        "embedder": embedder_part,
        "head": _write_part(folder, "head", partial(_write_arrays, model.arrays)),
    }
    for role, rows in model.rows.items():
        parts[role] = _write_part(folder, role, partial(_write_rows, rows))
    return parts


def read_parts(folder: Path, manifest: dict[str, Any], open_embedder: OpenEmbedder) -> SavedModel:
    names = [*manifest["parts"].values(), *manifest["arrays"]]
    if not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise ValueError("it names a part outside the model's folder")
    parts = {role: folder / name for role, name in manifest["parts"].items()}
    embedder_part, head_part = parts.pop("embedder"), parts.pop("head")
    embedder = open_embedder(manifest["embedder"], embedder_part)
    _embedder_parts[embedder] = embedder_part.name
    arrays = {name: load_arrays(head_part / f"{name}.safetensors") for name in manifest["arrays"]}
    rows = {role: _read_rows(part) for role, part in parts.items()}
    return SavedModel(manifest["values"], arrays, rows, embedder)


def parts_in(folder: Path) -> set[str]:
    """The names of all the parts in a folder, also those that a killed save has left."""
    return {
        entry.name
        for entry in folder.iterdir()
        if PART_NAME.fullmatch(entry.name)
        and (entry.name.startswith(("embedder-", "head-")) or _holds_only_rows(entry))
    }


def _holds_only_rows(part: Path) -> bool:
    return part.is_dir() and all(file.name in (_ROWS, _EMBEDDINGS) for file in part.iterdir())


def _write_part(folder: Path, role: str, write: Callable[[Path], None]) -> str:
    with scratch(folder / role) as draft:
        write(draft)
        for entry in [draft, *draft.rglob("*")]:  # a copy of a read-only file is read-only too
            entry.chmod(entry.stat().st_mode | stat.S_IWUSR)
        files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
        listing = "".join(f"{sha256_of(draft / file)} {file.as_posix()}\n" for file in files)
        part = folder / f"{role}-{hashlib.sha256(listing.encode()).hexdigest()[:16]}"
        if not part.exists():
            commit(draft, part)
        else:  # file by file, because it may be in use, or else damaged or half removed
            for file in files:
                (part / file).parent.mkdir(parents=True, exist_ok=True)
                commit(draft / file, part / file)
    return part.name


def _write_arrays(groups: Mapping[str, Mapping[str, np.ndarray]], folder: Path) -> None:
    for name, arrays in groups.items():
        save_arrays(folder / f"{name}.safetensors", arrays)


def _write_rows(rows: SavedRows, folder: Path) -> None:
    write_json(folder / _ROWS, rows.columns, indent=None)
    save_arrays(folder / _EMBEDDINGS, {"embeddings": rows.embeddings})


def _read_rows(folder: Path) -> SavedRows:
    return SavedRows(read_json(folder / _ROWS), load_arrays(folder / _EMBEDDINGS)["embeddings"])
