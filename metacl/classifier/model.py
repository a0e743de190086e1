"""A fitted model: an encoder, the examples with their embeddings, and its saved form."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import metacl
from metacl.classifier.embedding import embed, embed_to_classify
from metacl.classifier.head import Head
from metacl.data import Corpus, spans_of
from metacl.encoders import Encoder, load_encoder, save_encoder
from metacl.errors import warn
from metacl.storage import (
    FORMAT_VERSION,
    atomic,
    load_tensors,
    read_json,
    read_manifest,
    reading,
    refuse_to_overwrite,
    save_tensors,
    write_json,
)
from metacl.training.devices import own_random_state

MANIFEST = "model.json"
_SCORES_AT_A_TIME = 2**22


def join(first: Corpus, second: Corpus) -> Corpus:
    return Corpus(first.texts + second.texts, first.labels + second.labels)


def columns_of(labels: Sequence[Any], classes: Sequence[Any]) -> Tensor:
    """[N] each label's position among the classes."""
    column = {label: number for number, label in enumerate(classes)}
    return torch.tensor([column[label] for label in labels])


@dataclass
class Model:
    """What `FewShotClassifier.fit` learns.

    Attributes:
        evidence: the classes' names and descriptions, which count as further examples.
        embeddings: [examples + evidence, D] at length 1.
        opinions: for each example, None or what the other rows say of it: a label, its
            probability, and the probability of the example's own label.
    """

    encoder: Encoder
    examples: Corpus
    evidence: Corpus
    embeddings: Tensor
    temperature: float
    opinions: list[Any]

    @cached_property
    def classes(self) -> list[Any]:
        return sorted(self.examples.classes)

    @cached_property
    def head(self) -> Head:
        labels = self.examples.labels + self.evidence.labels
        return Head.fit(self.embeddings, columns_of(labels, self.classes))

    @cached_property
    def needs_spans(self) -> bool:
        return bool(self.encoder.settings.get("relations")) and self.examples.has_spans

    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D] at length 1, for texts that are to be classified."""
        if self.needs_spans and texts and not any(map(spans_of, texts)):
            warn("this model was fitted on marked entities, and these texts have none")
        return embed_to_classify(self.encoder, self.head, texts)

    def probabilities(self, embeddings: Tensor) -> Tensor:
        """[N, D] at length 1 -> [N, C]"""
        return (self.head.cosines(embeddings).double() / self.temperature).softmax(1)

    def ranking(self, embeddings: Tensor, count: int) -> list[list[tuple[Any, float]]]:
        """For each of [N, D], the likeliest (label, probability); the first class wins a tie."""
        found = []
        for part in embeddings.split(max(1, _SCORES_AT_A_TIME // len(self.classes))):
            probabilities = self.probabilities(part)
            chances, columns = (
                probabilities.max(1, keepdim=True)
                if count == 1
                else probabilities.sort(dim=1, descending=True, stable=True)
            )
            for pairs in map(zip, columns[:, :count].tolist(), chances[:, :count].tolist()):
                found.append([(self.classes[column], chance) for column, chance in pairs])
        return found

    def own_labels(self, labels: Iterable[Any]) -> list[Any]:
        """A file's labels are text, while a model that was fitted from Python may have numbers."""
        known = {str(label): label for label in self.classes}
        has_numbers = not isinstance(self.classes[0], str)

        def own(label: Any) -> Any:
            if has_numbers and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", str(label), re.ASCII):
                return json.loads(str(label))
            return known.get(str(label), label)

        return list(map(own, labels))

    def nearest(self, embeddings: Tensor, count: int) -> list[list[tuple[str, Any, float]]]:
        """For each of [N, D], the nearest examples as (text, label, cosine)."""
        examples = self.embeddings[: len(self.examples)]
        found = []
        for part in embeddings.split(max(1, _SCORES_AT_A_TIME // len(examples))):
            cosines, rows = (part @ examples.T).topk(min(count, len(examples)))
            for pairs in map(zip, rows.tolist(), cosines.tolist()):
                found.append([(*self.examples[row], cosine) for row, cosine in pairs])
        return found

    def save(self, folder: Path, settings: dict[str, Any]) -> None:
        """Into an empty place, or over an earlier model."""
        is_model = (folder / MANIFEST).is_file() and "metacl_version" in read_json(
            folder / MANIFEST
        )
        if not is_model:
            refuse_to_overwrite(folder)
        manifest = {
            "format_version": FORMAT_VERSION,
            "metacl_version": metacl.__version__,
            "settings": settings,
            "temperature": self.temperature,
        }
        rows = {"examples": self.examples.to_json(), "evidence": self.evidence.to_json()}
        with atomic(folder, swap=is_model) as draft:
            write_json(draft / MANIFEST, manifest)
            write_json(draft / "examples.json", rows | {"opinions": self.opinions}, indent=None)
            save_tensors(draft / "examples.safetensors", {"embeddings": self.embeddings})
            save_tensors(draft / "encoder.safetensors", self.encoder.state_dict())
            save_encoder(self.encoder, draft / "encoder")
        if stale := [name for name in ("onnx", "report.html") if (folder / name).exists()]:
            warn(f"{' and '.join(stale)} in {folder} still come from the earlier model")

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> tuple["Model", dict[str, Any]]:
        """The model, and the settings that it was saved with."""
        manifest = read_manifest(folder / MANIFEST, "model")
        with reading(folder / "encoder"), own_random_state(0, device):
            if "hub_name" in read_json(folder / "encoder" / "encoder.json"):
                raise ValueError("it names an encoder on the hub, and a model holds its own")
            encoder = load_encoder(folder / "encoder")
        with reading(folder / "encoder.safetensors"):
            assert isinstance(encoder, Encoder)
            encoder.load_state_dict(load_tensors(folder / "encoder.safetensors")[0])
        with reading(folder / "examples.safetensors"):
            embeddings = load_tensors(folder / "examples.safetensors")[0]["embeddings"]
        with reading(folder / "examples.json"):
            rows = read_json(folder / "examples.json")
            corpora = Corpus.from_json(rows["examples"]), Corpus.from_json(rows["evidence"])
            opinions = rows["opinions"]
            if len(embeddings) != sum(map(len, corpora)) or len(opinions) != len(corpora[0]):
                raise ValueError("its rows do not match each other, or examples.safetensors")
        with reading(folder / MANIFEST):
            temperature, settings = float(manifest["temperature"]), manifest["settings"]
            if not 0 < temperature < math.inf:
                raise ValueError(f"the temperature is {temperature}")
        model = cls(encoder.to(device).eval(), *corpora, embeddings, temperature, opinions)
        with reading(folder):
            model.ranking(embed(encoder, ["Do the parts fit together?"]), 1)
        encoder.cut_texts = 0
        return model, settings
