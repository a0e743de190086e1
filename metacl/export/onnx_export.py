"""A fitted model as ONNX, to run without PyTorch."""

import copy
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from metacl.encoders import TransformerEncoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.encoders.joined import members_of
from metacl.errors import InputError, require, unknown
from metacl.prediction import Predictor
from metacl.prediction.embedders.exported import DESCRIPTION, FP32, INT8, OnnxEmbedder
from metacl.reading import TextReader
from metacl.storage import scratch, swap_in, write_json, write_text
from metacl.store import Origin, exclusively, is_model
from metacl.store.folder import refuse_unless_replaceable, write_model
from metacl.store.migrations.first_export import is_first_export
from metacl.store.parts import parts_in

ExportPrecision = Literal["int8", "fp32"]
_PROBES = 128
_MARGIN_IN_ERRORS = 2.5
_RANDOM_LENGTHS = 1, 2, 4, 8, 16, 32, 64, 256


def export_onnx(
    model: Predictor,
    folder: str | Path,
    precision: ExportPrecision = "int8",
    origin: Origin | None = None,
    texts: bool = True,
) -> None:
    """Write a folder that `Predictor.load` runs on ONNX Runtime.

    An earlier export is replaced in one step. The folder also holds model.onnx, tokenizer.json and
    classifier.json, for programs without metacl; examples/onnx_predict.py is one.

    Args:
        precision: `int8` is faster. It redoes a text in fp32 if its two best scores are close.
        origin: where the model is saved, so that the export can tell when it is stale.
        texts: whether the training texts go with it.
    """
    folder = Path(folder)
    encoders = transformers_of(model, "exported")
    if precision not in get_args(ExportPrecision):
        raise unknown("precision", precision, get_args(ExportPrecision))
    _refuse_unless_export(folder)
    require("onnxscript", "onnx")
    with scratch(folder.resolve()) as graphs:
        exported = _with_graphs(model, encoders, graphs, precision)
        # Windows renames no folder that holds an open file, such as the lock.
        lock = exclusively(folder) if is_model(folder) and os.name != "nt" else nullcontext()
        with lock, scratch(folder.resolve()) as draft:
            _write(exported, draft, origin and origin.to_json(folder), texts)
            _refuse_unless_export(folder)
            swap_in(draft, folder.resolve(), _earlier_parts(folder))


def _refuse_unless_export(folder: Path) -> None:
    if not is_first_export(folder):
        refuse_unless_replaceable(folder, OnnxEmbedder.kind, "export")


def _earlier_parts(folder: Path) -> set[str]:
    """The entries of an earlier export that the next one may have no namesake for."""
    if not is_model(folder):
        return set()
    return parts_in(folder) | {file.name for file in folder.glob("tokenizer_[1-9].json")}


def transformers_of(predictor: Predictor, done_to_it: str) -> list[TransformerEncoder]:
    """A fitted model's encoders, if they read plain texts with a tokenizer."""
    if not isinstance(predictor.embedder, TorchEmbedder):
        raise InputError("this model is exported or distilled already; use the fitted one")
    if predictor.needs_spans:
        raise InputError(f"this model reads marked entities, so it cannot be {done_to_it}")
    members = members_of(predictor.embedder.encoder)
    transformers = [each for each in members if isinstance(each, TransformerEncoder)]
    if len(transformers) < len(members):
        raise InputError(f"only a model with a transformer encoder can be {done_to_it}")
    return transformers


def _with_graphs(
    predictor: Predictor, encoders: Sequence[TransformerEncoder], folder: Path, precision: str
) -> Predictor:
    from metacl.export.graphs import write_encoder_graph
    from metacl.export.int8 import write_int8

    probes = _probes(predictor)
    for number, encoder in enumerate(encoders):
        member, reader = folder / str(number), encoder.reader
        reader.save(member)
        write_encoder_graph(encoder, member)
        if precision == "int8":
            samples, _ = reader.token_ids([*probes, *_random_texts(reader)])
            write_int8(member / FP32, member / INT8, samples)
    description = {"members": len(encoders), "precision": precision, "rounding_margin": 0.0}
    write_json(folder / DESCRIPTION, description)
    exported = replace(predictor, embedder=OnnxEmbedder(folder))
    if precision == "int8":
        margin = _MARGIN_IN_ERRORS * _rounding_error(exported, probes)
        write_json(folder / DESCRIPTION, description | {"rounding_margin": margin})
    return exported


def _probes(predictor: Predictor) -> list[str]:
    """Sample texts near class boundaries: each is half of one example and half of another.

    A model without its texts has only the names of its classes to make them from.
    """
    texts = (
        predictor.examples.texts
        if predictor.examples
        else list(map(str, predictor.label_space.classes))
    )
    pairs = np.random.default_rng(0).integers(len(texts), size=(_PROBES, 2))
    halves = [(text[: len(text) // 2], text[len(text) // 2 :]) for text in texts]
    return [f"{halves[first][0]} {halves[second][1]}" for first, second in pairs]


def _random_texts(reader: TextReader) -> list[str]:
    """Texts of random tokens, so that the int8 scales also cover texts unlike the examples."""
    rng, tokenizer = np.random.default_rng(0), reader.tokenizer
    rows = (rng.integers(tokenizer.get_vocab_size(), size=length) for length in _RANDOM_LENGTHS)
    return [tokenizer.decode(ids.tolist()) for ids in rows]


def _rounding_error(predictor: Predictor, probes: list[str]) -> float:
    """The root mean square error that int8 causes in the margin of a text's answer."""

    def margins(exact: bool) -> np.ndarray:
        chances = predictor.probabilities(predictor.embedder.embed(probes, exact).vectors)
        return predictor.label_space.margins(chances)

    return float(np.sqrt(np.square(margins(False) - margins(True)).mean()))


def _write(exported: Predictor, folder: Path, origin: dict[str, str] | None, texts: bool) -> None:
    from metacl.export.graphs import suffix, write_whole_graph

    assert isinstance(exported.embedder, OnnxEmbedder)
    saved = exported.as_saved()
    parts = write_model(saved if texts else replace(saved, rows={}), folder, origin)
    files, usages = {}, []
    for number, reader in enumerate(exported.embedder.readers):
        tokenizer = copy.deepcopy(reader.tokenizer)
        tokenizer.enable_truncation(reader.max_length)
        tokenizer.enable_padding()
        files[f"tokenizer{suffix(number)}.json"] = tokenizer.to_str()
        usages.append({"prompt": reader.prompt, "lower_case": reader.lower_case})
    more: dict[str, object] = {"more_encoders": usages[1:]} if usages[1:] else {}
    more["multi_label"] = exported.label_space.options["multi_label"]
    more["threshold"] = exported.threshold
    classifier = {"classes": exported.classes, **usages[0], **more}
    files["classifier.json"] = json.dumps(classifier, indent=1) + "\n"
    for name, content in files.items():
        write_text(folder / name, content)
    members = [folder / parts["embedder"] / member.name for member in exported.embedder.members]
    write_whole_graph(exported, members, folder / "model.onnx", files)
