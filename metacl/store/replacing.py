"""Which earlier model a save may replace. It is the same for a folder, a zip file and the hub."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from metacl.storage import PlaceTaken
from metacl.store.migrations import format1
from metacl.store.parts import PART_NAME
from metacl.store.saved_model import MANIFEST

# A "copy" is a model without training texts, so it cannot be anyone's only record of their labels.
# An "export" also has files for programs without metacl, which only a new export brings up to date.
Replaces = Literal["nothing", "copy", "model", "export"]


def is_manifest(content: Any) -> bool:
    """Other programs have a `model.json` too."""
    return isinstance(content, dict) and "metacl_version" in content


def manifest_in(file: bytes) -> dict[str, Any] | None:
    """The manifest, if these are the bytes of one."""
    try:
        content = b'"metacl_version"' in file and json.loads(file)
    except (ValueError, RecursionError):
        return None
    return content if is_manifest(content) else None  # type: ignore[return-value]


def entries_of(manifest: Mapping[str, Any]) -> set[str]:
    """The files and folders that make up a model. Whatever else lies beside them is the user's."""
    parts = manifest.get("parts")
    if not isinstance(parts, dict):
        return {MANIFEST, *format1.FILES}
    return {MANIFEST, *filter(PART_NAME.fullmatch, map(str, parts.values()))}


def holds_texts(manifest: Mapping[str, Any]) -> bool:
    return set(manifest.get("parts", ())) != {"embedder", "head"}


def check_replacement(
    place: str | Path,
    manifest: Mapping[str, Any],
    files: Collection[str],
    kind: str | None,
    replaces: Replaces,
) -> None:
    """Raise `PlaceTaken` unless the model with this manifest, and these `files` beside it, may go.

    Only a model with the same `kind` of embedder is replaced, which keeps an export or a distilled
    model from overwriting the fitted one.
    """
    if replaces == "nothing":
        raise PlaceTaken(
            f"{place} already exists, and is a model, not an empty folder; choose another"
        )
    if replaces == "copy" and holds_texts(manifest):
        raise PlaceTaken(f"{place} holds a model with its training texts; choose another place")
    if kind and manifest.get("embedder", "torch") != kind:
        raise PlaceTaken(f"{place} holds a model of another kind; choose another place")
    if kind == "onnx" and "model.onnx" in files and replaces != "export":
        raise PlaceTaken(
            f"{place} is an export, whose model.onnx would still give the earlier model's "
            "answers; export to it again, or choose another place"
        )
