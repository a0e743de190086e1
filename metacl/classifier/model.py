"""`FewShotClassifier.model_`: the interface of release 0.1, in tensors and corpora."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metacl.data import Corpus
from metacl.encoders import Encoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.errors import InputError
from metacl.prediction import Examples, LabelSpace, Predictor
from metacl.prediction.arrays import highest_columns
from metacl.store import MANIFEST

__all__ = ["MANIFEST", "Model", "columns_of", "join"]


def join(first: Corpus, second: Corpus) -> Corpus:
    return Corpus(first.texts + second.texts, first.labels + second.labels)


def columns_of(labels: Sequence[Any], classes: Sequence[Any]) -> Tensor:
    """[N] each label's position among the classes."""
    return torch.from_numpy(LabelSpace(tuple(classes)).columns(labels))


@dataclass(frozen=True)
class Model:
    """Wraps a `Predictor`, and forwards unknown attributes to it. Prefer the `Predictor` itself."""

    predictor: Predictor

    def __getattr__(self, name: str) -> Any:
        if name == "predictor":  # not set yet, while a copy is being made
            raise AttributeError(name)
        return getattr(self.predictor, name)

    @property
    def encoder(self) -> Encoder:
        if not isinstance(self.predictor.embedder, TorchEmbedder):
            raise InputError("an exported or distilled model has no PyTorch encoder")
        return self.predictor.embedder.encoder

    @property
    def examples(self) -> Corpus:
        return Corpus(self._rows.texts, self._rows.labels)

    @property
    def evidence(self) -> Corpus:
        names = self.predictor.evidence
        return Corpus(names.texts, names.labels) if names else Corpus([], [])

    @property
    def embeddings(self) -> Tensor:
        """[examples + evidence, D]"""
        parts = filter(None, [self._rows, self.predictor.evidence])
        return torch.from_numpy(np.concatenate([part.embeddings for part in parts]))

    @property
    def temperature(self) -> float:
        return float(self.predictor.calibrator.arrays()["temperature"])

    @property
    def opinions(self) -> list[Any]:
        return [each and list(each) for each in self._rows.held_out]

    @property
    def _rows(self) -> Examples:
        return self.predictor.require_examples("listing the examples")

    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D] at length 1."""
        return torch.from_numpy(
            self.predictor.chunking.embed(texts, self.predictor.embedder).vectors
        )

    def probabilities(self, embeddings: Tensor) -> Tensor:
        """[N, D] at length 1 -> [N, C]"""
        return torch.from_numpy(self.predictor.probabilities(np.asarray(embeddings)))

    def ranking(self, embeddings: Tensor, count: int) -> list[list[tuple[Any, float]]]:
        """For each of [N, D], the likeliest (label, probability)."""
        probabilities, classes = self.probabilities(embeddings).numpy(), self.predictor.classes
        ranked = zip(probabilities, highest_columns(probabilities, count), strict=True)
        return [[(classes[c], float(row[c])) for c in columns] for row, columns in ranked]

    def nearest(self, embeddings: Tensor, count: int) -> list[list[tuple[str, Any, float]]]:
        return self._rows.nearest(np.asarray(embeddings), count)

    def own_labels(self, labels: Iterable[Any]) -> list[Any]:
        return self.predictor.label_space.own_labels(labels)

    def save(self, folder: Path, settings: dict[str, Any]) -> None:
        replace(self.predictor, settings=settings).save(folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> tuple["Model", dict[str, Any]]:
        predictor = Predictor.load(folder, str(device))
        return cls(predictor), dict(predictor.settings)
