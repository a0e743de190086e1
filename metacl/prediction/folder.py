"""A model as a folder, in format 2.

`model.json` names the model's parts. Each part is a folder named after its content, and is never
changed. A save writes the new parts, replaces `model.json` in one rename, and then removes the
parts that it no longer names. So the folder holds one whole model at every instant.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import metacl
from metacl.errors import InputError, warn
from metacl.prediction import format1
from metacl.prediction.arrays import load_arrays, save_arrays
from metacl.prediction.calibrators import CALIBRATORS
from metacl.prediction.chunks import Chunking
from metacl.prediction.embedders import EMBEDDERS, embedder_class
from metacl.prediction.examples import Examples
from metacl.prediction.first_export import is_first_export, read_first_export
from metacl.prediction.heads import HEADS
from metacl.prediction.labels import LabelSpace
from metacl.prediction.none import NoneHead
from metacl.prediction.origin import warn_if_stale
from metacl.prediction.predictor import Predictor
from metacl.reading import Embedder
from metacl.storage import (
    atomic,
    locked,
    read_json,
    read_manifest,
    reading,
    refuse_to_overwrite,
    remove,
    remove_abandoned,
    scratch,
    sha256_of,
    write_json,
)

MODEL_FORMAT = 2
MANIFEST = "model.json"
_LOCK = ".lock"
_NONE_HEAD, _CLASS_MEANS = "none.safetensors", "classes.safetensors"
_ROWS = "examples", "evidence", "unlabelled"
_PART = re.compile(r"(embedder|head|examples|evidence|unlabelled)-[0-9a-f]{16}")
# The name of the part that each embedder was loaded from or saved as. A save does not write the
# embedder again if that part is already in the folder.
_embedder_parts: WeakKeyDictionary[Embedder, str] = WeakKeyDictionary()


def is_model(folder: Path) -> bool:
    if not (folder / MANIFEST).is_file():
        return False
    manifest = read_json(folder / MANIFEST)
    return isinstance(manifest, dict) and "metacl_version" in manifest


def text_columns_in(folder: Path) -> tuple[str, ...] | None:
    """A model's text columns, read without loading it. None if the folder holds no model."""
    if not is_model(folder):
        return None
    with reading(folder / MANIFEST):
        return _text_columns(read_json(folder / MANIFEST))


def label_space_in(folder: Path) -> LabelSpace | None:
    """A model's label space, read without loading it. None for no model or one of format 1."""
    if not is_model(folder):
        return None
    with reading(folder / MANIFEST):
        content = read_manifest(folder / MANIFEST, "model", MODEL_FORMAT).get("label_space")
        return LabelSpace.from_json(content) if content else None


def _text_columns(manifest: dict[str, Any]) -> tuple[str, ...]:
    return tuple(map(str, manifest.get("text_columns", ["text"])))


def version_of(path: Path) -> tuple[int, ...] | None:
    """A value that changes whenever the model in this folder or zip file is saved anew."""
    try:
        status = (path / MANIFEST if path.is_dir() else path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Keep other writers out of a model's folder, so that reading and saving it are one step."""
    if not is_model(folder):
        raise InputError(f"{folder} is not a model: it has no {MANIFEST}")
    with locked(folder / _LOCK):
        yield


def refuse_unless_replaceable(folder: Path, kind: str) -> None:
    """Refuse a folder that holds anything but a model with this kind of embedder.

    That keeps an export from overwriting the fitted model.
    """
    if not is_model(folder):
        refuse_to_overwrite(folder)
    elif read_json(folder / MANIFEST).get("embedder", "torch") != kind:
        raise InputError(f"{folder} holds a model of another kind; choose another folder")


def write_folder(predictor: Predictor, folder: Path, origin: dict[str, str] | None = None) -> None:
    """Save into a new or empty folder, or over an earlier model. Unrelated files are kept.

    Args:
        origin: for an exported or distilled model, the `Origin` that it was made from, as JSON.
    """
    refuse_unless_replaceable(folder, predictor.embedder.kind)
    if not is_model(folder):
        with atomic(folder) as draft:
            draft.mkdir()
            write_json(draft / MANIFEST, _write_parts(predictor, draft, []) | {"origin": origin})
        return
    with exclusively(folder):
        earlier = read_manifest(folder / MANIFEST, "model", MODEL_FORMAT)
        manifest = _write_parts(predictor, folder, list(earlier.get("parts", {}).values()))
        write_json(folder / MANIFEST, manifest | {"origin": origin})
        unused = set(filter(_PART.fullmatch, (entry.name for entry in folder.iterdir())))
        unused -= set(manifest["parts"].values())
        if earlier["format_version"] == 1:
            unused |= set(format1.FILES)
        for name in unused:
            remove(folder / name)
        remove_abandoned(folder.resolve())
    if stale := [name for name in ("onnx", "report.html") if (folder / name).exists()]:
        warn(f"{' and '.join(stale)} in {folder} still come from the earlier model")


def _write_parts(predictor: Predictor, folder: Path, in_place: list[str]) -> dict[str, Any]:
    """Write the parts, and return their manifest. `in_place` lists the folder's existing parts."""
    embedder_part = _embedder_parts.get(predictor.embedder, "")
    if not (embedder_part in in_place and (folder / embedder_part).is_dir()):
        embedder_part = _write_part(folder, "embedder", predictor.embedder.save)
        _embedder_parts[predictor.embedder] = embedder_part
    parts = {
        "embedder": embedder_part,
        "head": _write_part(folder, "head", partial(_save_head, predictor)),
    }
    for role in _ROWS:
        if (rows := getattr(predictor, role)) is not None:
            parts[role] = _write_part(folder, role, rows.save)
    return {
        "format_version": MODEL_FORMAT,
        "metacl_version": metacl.__version__,
        "embedder": predictor.embedder.kind,
        "head": predictor.head.kind,
        "calibrator": predictor.calibrator.kind,
        "parts": parts,
        "needs_spans": predictor.needs_spans,
        "settings": dict(predictor.settings),
        "text_columns": predictor.text_columns,
        "chunking": asdict(predictor.chunking),
        "english_only": predictor.english_only,
        "has_none_head": predictor.none_head is not None,
        "has_class_means": predictor.class_means is not None,
        "label_space": predictor.label_space.to_json(),
    }


def _save_head(predictor: Predictor, folder: Path) -> None:
    save_arrays(folder / "head.safetensors", predictor.head.arrays())
    save_arrays(folder / "calibrator.safetensors", predictor.calibrator.arrays())
    if predictor.none_head:
        save_arrays(folder / _NONE_HEAD, predictor.none_head.arrays())
    if predictor.class_means is not None:
        save_arrays(folder / _CLASS_MEANS, {"means": predictor.class_means})


def _write_part(folder: Path, role: str, write: Callable[[Path], None]) -> str:
    with scratch(folder / "draft") as draft:
        write(draft)
        files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
        listing = "".join(f"{sha256_of(draft / file)} {file.as_posix()}\n" for file in files)
        part = folder / f"{role}-{hashlib.sha256(listing.encode()).hexdigest()[:16]}"
        # File by file, because the part may be there already: whole, damaged or half removed.
        for file in files:
            with atomic(part / file) as place:
                shutil.move(draft / file, place)
    return part.name


def read_folder(folder: Path, device: str = "auto") -> Predictor:
    """Load the model in a folder. If a save replaces it meanwhile, load the new one."""
    if is_first_export(folder):
        return read_first_export(folder)
    while True:
        version = version_of(folder)
        try:
            return _read(folder, device)
        except InputError:
            if version_of(folder) == version:
                raise
        # A concurrent save removed a part. Retry under the lock, or frequent saves could make every
        # attempt fail.
        if os.access(folder, os.W_OK):
            with exclusively(folder):
                return _read(folder, device)


def _read(folder: Path, device: str) -> Predictor:
    manifest = read_manifest(folder / MANIFEST, "model", MODEL_FORMAT)
    if manifest["format_version"] == 1:
        predictor = format1.read_model(folder, manifest, device)
    else:
        with reading(folder / MANIFEST):
            predictor = _read_parts(folder, manifest, device)
            warn_if_stale(folder, manifest.get("origin"))
    with reading(folder):
        probe = predictor.classify(["Do the parts fit together?"]).probabilities
        if probe.shape != (1, len(predictor.classes)):
            raise ValueError("its head does not match its classes")
    return predictor


def _read_parts(folder: Path, manifest: dict[str, Any], device: str) -> Predictor:
    kinds: dict[str, Mapping[str, Any]] = {
        "embedder": EMBEDDERS,
        "head": HEADS,
        "calibrator": CALIBRATORS,
    }
    for role, known in kinds.items():
        if manifest[role] not in known:
            raise InputError(f"{folder} has an unknown {role}, {manifest[role]!r}; upgrade metacl")
    if not all(map(_PART.fullmatch, manifest["parts"].values())):
        raise ValueError("it names a part outside the model's folder")
    parts = {role: folder / name for role, name in manifest["parts"].items()}

    def from_arrays(role: str) -> Any:
        path = parts["head"] / f"{role}.safetensors"
        with reading(path):
            return kinds[role][manifest[role]](**load_arrays(path))

    embedder = embedder_class(manifest["embedder"]).load(parts["embedder"], device)
    _embedder_parts[embedder] = parts["embedder"].name
    rows: dict[str, Any] = {role: Examples.load(parts[role]) for role in _ROWS if role in parts}
    none_head = class_means = None
    if manifest.get("has_class_means"):
        class_means = load_arrays(parts["head"] / _CLASS_MEANS)["means"]
    if manifest.get("has_none_head"):
        none_head = NoneHead(**load_arrays(parts["head"] / _NONE_HEAD))
    return Predictor(
        LabelSpace.from_json(manifest["label_space"]),
        embedder,
        from_arrays("head"),
        from_arrays("calibrator"),
        needs_spans=manifest["needs_spans"],
        settings=manifest["settings"],
        text_columns=_text_columns(manifest),
        none_head=none_head,
        class_means=class_means,
        chunking=Chunking(**manifest.get("chunking", {})),
        english_only=manifest.get("english_only", False),
        **rows,
    )
