"""`fit` for files too small to fine-tune on, where each text need be embedded only once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.general.sets import DRAWS, SIX, held_out_tasks, one_of_six, score
from metacl import FewShotClassifier
from metacl.classifier.evidence import class_evidence, embed_evidence
from metacl.classifier.head import build_predictor
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.encoders import FrozenEncoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.prediction import Embedded, Evaluation, Examples, LabelSpace
from metacl.prediction.arrays import unit_length
from metacl.prediction.chunks import MAX_CHUNKS, Chunking

SHOTS = (0, 1, 2, 4, 8)


class CachedFit:
    """The steps of `FewShotClassifier.fit`, on cached embeddings. A test compares the two.

    Args:
        prototypes: put release 0.1's head on the encoders that the settings give.
    """

    def __init__(self, prototypes: bool = False, **settings: Any) -> None:
        probe = FewShotClassifier(steps=0, **settings).fit(["one", "two"], [1, 2])
        self.embedder = probe.predictor_.embedder
        self.cache = FrozenEncoder(self.embedder.encoder)
        self.gate = None if prototypes else Start.open(settings.get("start", "general")).gate
        self.most_chunks = 1 if prototypes else MAX_CHUNKS

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self.cache.size), dtype=np.float32)
        return unit_length(self.cache(texts).numpy())

    def __call__(
        self, train: Corpus, texts: list[str], classes: list, unlabelled: Sequence[str] = ()
    ) -> tuple[list, np.ndarray]:
        """The texts' labels, and the confidence in each."""
        blends, embedder = self.gate is not None, _Cached(self)
        chunking = Chunking.for_examples(train.texts, embedder, self.most_chunks)

        def rows(texts: Sequence[str], labels: list) -> Examples:
            return Examples.of(texts, labels, chunking.embed(texts, embedder).vectors)

        evidence = class_evidence(classes, True, {}, bare_answers=not blends)
        names = embed_evidence(self.embed, evidence, {}, blends)
        predictor = build_predictor(
            embedder,
            LabelSpace(tuple(classes)),
            rows(train.texts, train.labels),
            Examples.of(evidence.texts, evidence.labels, names),
            gate=self.gate,
            unlabelled=rows(unlabelled, [None] * len(unlabelled)) if unlabelled else None,
        )
        prediction = replace(predictor, chunking=chunking).classify(texts)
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
            result = Evaluation.of(test.labels, labels, confidences)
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
    for shots in SHOTS if fit.gate is not None else SHOTS[1:]:
        by_source: dict[str, list[list[float]]] = {}
        for source, corpus in tasks.values():
            if shots or len(corpus.descriptions) == len(corpus.classes):
                draws = [accuracy(corpus, shots, draw) for draw in DRAWS]
                by_source.setdefault(source, []).append(draws)
        sources = [np.mean(own, 0) for own in by_source.values()]
        means[str(shots)] = np.mean(sources, 0).round(4).tolist()
    return {"accuracy": means}
