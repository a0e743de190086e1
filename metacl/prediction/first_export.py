"""Folders that release 0.1 exported, which hold only a graph from token ids to probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from metacl.errors import InputError
from metacl.prediction.calibrators import Temperature
from metacl.prediction.exported import Graph
from metacl.prediction.heads import NamedArrays
from metacl.prediction.labels import LabelSpace
from metacl.prediction.predictor import Predictor
from metacl.reading import Embedded
from metacl.reading.tokens import TextReader, read_tokenizer
from metacl.storage import read_json, reading, refuse_links_out_of


def is_first_export(folder: Path) -> bool:
    has = {name: (folder / name).is_file() for name in ("model.onnx", "classifier.json")}
    return all(has.values()) and not (folder / "model.json").exists()


def read_first_export(folder: Path) -> Predictor:
    refuse_links_out_of(folder, "model")
    with reading(folder / "classifier.json"):
        classes = tuple(read_json(folder / "classifier.json")["classes"])
        return Predictor(LabelSpace(classes), _Probabilities(folder), _Logarithm(), Temperature(1))


class _Probabilities:
    """An embedder whose vectors are the probabilities.

    The head's log and the softmax cancel out.
    """

    kind: ClassVar[str] = "onnx"
    rounding_margin = 0.0

    def __init__(self, folder: Path) -> None:
        usage, tokenizer = read_json(folder / "classifier.json"), read_tokenizer(folder)
        assert tokenizer.truncation, "that release always set a length limit"
        self.max_length: int = tokenizer.truncation["max_length"]
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self._reader = TextReader(tokenizer, self.max_length, usage["prompt"], usage["lower_case"])
        self.tokenizers = [tokenizer]
        self._graph = Graph(folder / "model.onnx")
        self.size = self._graph.width

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        rows, was_cut = self._reader.token_ids(texts)
        return Embedded(self._graph.run(rows), was_cut)

    def save(self, folder: Path) -> None:
        raise InputError("release 0.1 exported this model; copy its folder, or export it again")

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        return cls(folder)


@dataclass(frozen=True)
class _Logarithm(NamedArrays):
    kind: ClassVar[str] = "logarithm"

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return np.log(embeddings.clip(min=np.finfo(np.float32).tiny))
