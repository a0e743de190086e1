"""`fit` for files too small to fine-tune on, where each text need be embedded only once."""

from typing import Any

import numpy as np

from benchmarks.general.sets import DRAWS, SIX, held_out_tasks, one_of_six, score
from metacl import FewShotClassifier
from metacl.classifier.evidence import class_evidence, embed_evidence
from metacl.classifier.head import build_predictor
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.encoders import FrozenEncoder
from metacl.prediction import Evaluation, Examples, LabelSpace
from metacl.prediction.arrays import unit_length

SHOTS = (0, 1, 2, 4, 8)


class CachedFit:
    """The steps of `FewShotClassifier.fit`, on cached embeddings. A test compares the two.

    Args:
        prototypes: put release 0.1's head on the encoders that the settings give.
    """

    def __init__(self, prototypes: bool = False, **settings: Any) -> None:
        probe = FewShotClassifier(steps=0, precision="fp32", **settings).fit(["one", "two"], [1, 2])
        self.embedder = probe.predictor_.embedder
        self.cache = FrozenEncoder(self.embedder.encoder)
        self.gate = None if prototypes else Start.open(settings.get("start", "general")).gate

    def embed(self, texts: list[str]) -> np.ndarray:
        if not texts:
            return np.empty((0, self.cache.size), dtype=np.float32)
        return unit_length(self.cache(texts).numpy())

    def __call__(self, train: Corpus, texts: list[str], classes: list) -> tuple[list, np.ndarray]:
        """The texts' labels, and the confidence in each."""
        blends = self.gate is not None
        evidence = class_evidence(classes, True, {}, bare_answers=not blends)
        names = embed_evidence(self.embed, evidence, {}, blends)
        predictor = build_predictor(
            self.embedder,
            LabelSpace(tuple(classes)),
            Examples.of(train.texts, train.labels, self.embed(train.texts)),
            Examples.of(evidence.texts, evidence.labels, names),
            gate=self.gate,
        )
        chances = predictor.calibrator.probabilities(predictor.head.scores(self.embed(texts)))
        return predictor.label_space.decide(chances), chances.max(1)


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
