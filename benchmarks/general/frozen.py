"""`fit` for files too small to fine-tune on, where each text need be embedded only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.general.sets import DRAWS, SIX, held_out_tasks, one_of_six, score
from metacl import FewShotClassifier
from metacl.classifier.embedding import embed_frozen
from metacl.classifier.fitting import fit_head
from metacl.classifier.inputs.task import FitTask
from metacl.classifier.inputs.unwrapping import requests_of
from metacl.classifier.presets import spelled_out
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.encoders import FrozenEncoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.labels import OneLabel
from metacl.numerics import unit_length
from metacl.prediction import Evaluation, Examples
from metacl.reading import Embedded
from metacl.reading.chunks import Chunking

SHOTS = (0, 1, 2, 4, 8)


class CachedFit:
    """The steps of `FewShotClassifier.fit`, on cached embeddings. A test compares the two."""

    def __init__(self, **settings: Any) -> None:
        probe = FewShotClassifier(steps=0, **settings).fit(["one", "two"], [1, 2])
        self.embedder = probe.predictor_.embedder
        self.cache = FrozenEncoder(self.embedder.encoder)
        self.gate = Start.open(settings.get("start", "general")).gate
        self.settings = probe.predictor_.settings
        self.most_chunks = spelled_out(self.settings)["max_chunks"]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self.cache.size), dtype=np.float32)
        return unit_length(self.cache(texts).numpy())

    def __call__(
        self, train: Corpus, texts: list[str], classes: list, unlabelled: Sequence[str] = ()
    ) -> tuple[list, np.ndarray]:
        """The texts' labels, and the confidence in each."""
        embedder = _Cached(self)
        chunking = Chunking.of(embedder, self.most_chunks)
        examples = Examples.of(train.texts, [(label,) for label in train.labels])
        task = FitTask(OneLabel(tuple(classes)), examples, unlabelled)
        requests = requests_of(task, embedder, chunking)
        embedded = embed_frozen(task, requests, embedder, chunking, self.gate, self.settings)
        prediction = fit_head(embedded).classify(texts)
        return prediction.labels(), prediction.confidences


class _Cached(TorchEmbedder):
    rounding_margin = 0.0

    def __init__(self, fit: CachedFit) -> None:
        super().__init__(fit.embedder.encoder)
        self.fit = fit

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        return Embedded(self.fit.embed(texts), np.zeros(len(texts), dtype=bool))


def on_six(settings: dict[str, Any]) -> dict[str, Any]:
    fit = CachedFit(**settings)
    scores: dict[str, list[float]] = {name: [] for name in SIX}
    errors: dict[str, list[float]] = {name: [] for name in SIX}
    for name in SIX:
        for draw in DRAWS:
            train, test = one_of_six(name, draw)
            labels, confidences = fit(train, test.texts, sorted(train.classes))
            scores[name].append(score(name, test.labels, labels))
            truths, decisions = ([(each,) for each in column] for column in (test.labels, labels))
            result = Evaluation.of_decisions(OneLabel(), test.texts, truths, decisions, confidences)
            errors[name].append(round(result.calibration_error, 4))
    return {"scores": scores, "ece": errors}


def on_held_out(settings: dict[str, Any]) -> dict[str, Any]:
    """{shots: each draw's accuracy}, as the mean over sources of the mean over their tasks."""
    fit, tasks = CachedFit(max_length=64, **settings), held_out_tasks()
    fit.most_chunks = 1
    for _, corpus in tasks.values():
        fit.embed(corpus.texts)

    def accuracy(corpus: Corpus, shots: int, draw: int) -> float:
        train, test = corpus.draw(shots, draw)
        return score("", test.labels, fit(train, test.texts, sorted(corpus.classes))[0])

    means = {}
    for shots in SHOTS:
        by_source: dict[str, list[list[float]]] = {}
        for source, corpus in tasks.values():
            if shots or len(corpus.descriptions) == len(corpus.classes):
                draws = [accuracy(corpus, shots, draw) for draw in DRAWS]
                by_source.setdefault(source, []).append(draws)
        sources = [np.mean(own, 0) for own in by_source.values()]
        means[str(shots)] = np.mean(sources, 0).round(4).tolist()
    return {"accuracy": means}
