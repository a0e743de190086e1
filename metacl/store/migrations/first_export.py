"""The exports of release 0.1, as format 2. They held one graph, from token ids to probabilities.

That graph becomes the embedder, and the head takes the logarithm, which the softmax undoes.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from metacl.storage import read_json, reading, refuse_links_out_of, sha256_of, write_json
from metacl.store.migrations.format1 import plain_label_space
from metacl.store.saved_model import MANIFEST, OpenEmbedder, SavedModel
from metacl.store.unpacking import read_through_a_copy

FILES = "model.onnx", "classifier.json", "tokenizer.json"


def is_first_export(folder: Path) -> bool:
    has_files = all((folder / name).is_file() for name in ("model.onnx", "classifier.json"))
    return has_files and not (folder / MANIFEST).exists()


def read_first_export(folder: Path, open_embedder: OpenEmbedder) -> SavedModel:
    refuse_links_out_of(folder, "model")
    with reading(folder / "classifier.json"):
        description = read_json(folder / "classifier.json")
        label_space = plain_label_space(description["classes"], [])
        usage = {name: description[name] for name in ("prompt", "lower_case")}
    with reading(folder / "tokenizer.json"):
        tokenizer = read_json(folder / "tokenizer.json")
        usage["max_length"] = tokenizer["truncation"]["max_length"]
    values: dict[str, Any]
    values = {"head": "logarithm", "label_space": label_space}
    values |= {"needs_spans": False, "settings": {}}
    arrays = {"head": {}, "calibrator": {"temperature": np.array(1.0)}}

    def convert(copy: Path) -> SavedModel:
        write_json(
            copy / "graphs.json", {"members": 1, "precision": "fp32", "rounding_margin": 0.0}
        )
        write_json(copy / "0/usage.json", usage)
        write_json(copy / "0/tokenizer.json", tokenizer | {"truncation": None, "padding": None})
        graph = shutil.copyfile(folder / "model.onnx", copy / "0/fp32.onnx")
        embedder = open_embedder("onnx", copy)
        return SavedModel(values, arrays, {}, embedder, digest=sha256_of(graph)[:16])

    return read_through_a_copy(folder, convert)
