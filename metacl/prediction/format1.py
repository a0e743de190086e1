"""Models in format 1, which held the examples' embeddings and no head."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from metacl.prediction.arrays import load_arrays
from metacl.prediction.calibrators import Temperature
from metacl.prediction.embedders import embedder_class
from metacl.prediction.examples import Examples, HeldOutPrediction, with_spans
from metacl.prediction.heads import PrototypeHead
from metacl.prediction.labels import LabelSpace
from metacl.prediction.predictor import Predictor
from metacl.storage import read_json, reading

FILES = "encoder", "encoder.safetensors", "examples.json", "examples.safetensors"


def read_model(folder: Path, manifest: dict[str, Any], device: str) -> Predictor:
    embedder = embedder_class("torch").load(folder, device)
    with reading(folder / "examples.safetensors"):
        embeddings = load_arrays(folder / "examples.safetensors")["embeddings"]
    with reading(folder / "examples.json"):
        content = read_json(folder / "examples.json")
        rows, names = content["examples"], content["evidence"]
        texts = with_spans(rows["texts"], rows["spans"])
        examples = replace(
            Examples.of(texts, rows["labels"], embeddings[: len(texts)]),
            held_out=tuple(each and HeldOutPrediction(*each) for each in content["opinions"]),
        )
        evidence = Examples.of(names["texts"], names["labels"], embeddings[len(texts) :])
        classes = tuple(sorted(set(examples.labels)))
        class_ids = LabelSpace(classes).columns(examples.labels + evidence.labels)
        encoder_settings = read_json(folder / "encoder" / "encoder.json")["settings"]
    with reading(folder / "model.json"):
        settings = manifest["settings"]
        return Predictor(
            LabelSpace(classes, dict(settings["descriptions"])),
            embedder,
            PrototypeHead.fit(embeddings, class_ids),
            Temperature(manifest["temperature"]),
            examples,
            evidence,
            needs_spans=bool(encoder_settings.get("relations")) and examples.has_spans,
            settings=settings | {"head": "prototypes"},
        )
