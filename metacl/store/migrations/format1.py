"""Models of format 1, as format 2. They held the examples' embeddings, and no head."""

from pathlib import Path
from typing import Any

import numpy as np

from metacl.numerics import class_sums, unit_length
from metacl.storage import read_json, reading
from metacl.store.saved_model import OpenEmbedder, SavedModel, SavedRows
from metacl.tensor_files import load_arrays

FILES = "encoder", "encoder.safetensors", "examples.json", "examples.safetensors"


def read_format_1(
    folder: Path, manifest: dict[str, Any], open_embedder: OpenEmbedder
) -> SavedModel:
    embedder = open_embedder("torch", folder)
    embeddings = load_arrays(folder / "examples.safetensors")["embeddings"]
    with reading(folder / "examples.json"):
        content = read_json(folder / "examples.json")
        examples, evidence = content["examples"], content["evidence"]
        count = len(examples["texts"])
        rows = {
            "examples": _rows(examples, embeddings[:count], content["opinions"]),
            "evidence": _rows(evidence, embeddings[count:], [None] * len(evidence["texts"])),
        }
        classes = sorted(set(examples["labels"]))
        column_of = {label: column for column, label in enumerate(classes)}
        labels = examples["labels"] + evidence["labels"]
        head = prototypes_head(embeddings, np.array([column_of[label] for label in labels]))
        reads_entities = read_json(folder / "encoder" / "encoder.json")["settings"].get("relations")
    settings = manifest["settings"]
    values = {
        "head": "prototypes",
        "label_space": plain_label_space(classes, settings["descriptions"]),
        "needs_spans": bool(reads_entities and any(examples["spans"] or ())),
        "settings": settings | {"head": "prototypes"},
    }
    arrays = {"head": head, "calibrator": {"temperature": np.array(manifest["temperature"])}}
    return SavedModel(values, arrays, rows, embedder)


def plain_label_space(classes: list[Any], descriptions: list[Any]) -> dict[str, Any]:
    """The only label space of that release: one label a row, and no "none of these"."""
    flags = {"allow_none": False, "multi_label": False, "none_label": None}
    return {"classes": classes, "descriptions": descriptions, **flags}


def _rows(stored: dict[str, Any], embeddings: np.ndarray, held_out: list[Any]) -> SavedRows:
    count = len(stored["texts"])
    columns = {name: stored[name] for name in ("texts", "labels", "spans")}
    columns |= {"ids": list(range(count)), "next_id": count}
    return SavedRows(columns | {"sources": [None] * count, "held_out": held_out}, embeddings)


def prototypes_head(embeddings: np.ndarray, class_ids: np.ndarray) -> dict[str, np.ndarray]:
    """The head that format 1 computed on opening, from unit embeddings [N, D] and classes [N].

    With many examples, the directions in which a class's own examples vary are shrunk, as in
    linear discriminant analysis. With few, the head keeps them, to compare with one by one.
    """
    sizes = np.bincount(class_ids)
    sums = class_sums(embeddings, class_ids, len(sizes))
    arrays = {"examples": embeddings, "example_classes": class_ids}
    trust = 0.8 * (1 - 2 * embeddings.shape[1] / max(1, len(embeddings) - len(sizes)))
    if trust > 0:
        scatter = embeddings.T @ embeddings - sums.T @ (sums / sizes[:, None])
        variances, axes = np.linalg.eigh(scatter)
        variances = variances.clip(min=1e-6)
        shrunk = trust * variances / variances.mean() + 1 - trust
        whitening = (axes / np.sqrt(shrunk)).astype(np.float32)
        sums = class_sums(unit_length(embeddings @ whitening), class_ids, len(sizes))
        arrays = {"whitening": whitening}
    return {"sums": sums, "class_weights": _class_weights(sums, sizes), **arrays}


def _class_weights(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[C] factors on the class scores; all 1 if the classes are of equal size.

    A mean of more examples is less noisy, so every text lies nearer to it, which favours common
    classes. The factors remove half of that advantage, on a log scale.
    """
    likeness = (np.square(sums).sum() - sizes.sum()) / max(1, (sizes * (sizes - 1)).sum())
    mean_lengths = np.sqrt((1 + (sizes - 1) * np.clip(likeness, 0.01, 1)) / sizes)
    return np.sqrt(mean_lengths / mean_lengths.max()).astype(np.float32)
