"""How often `calibrate` makes a promise, how often it breaks one, and what it covers.

A set's test rows stand for all of its traffic. Each draw takes rows from them with replacement,
so the precision on all of them is the true one.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from benchmarks.traffic.models import embedded_task, train_and_test
from metacl import InputError, Predictor
from metacl.classifier.fitting import fit_head
from metacl.labels.values import as_rows
from metacl.numerics import log_odds, sigmoid
from metacl.prediction import Calibration
from metacl.prediction.heads import LinearHead
from metacl.reading import Embedded
from metacl.traffic import calibrate_rows

SETS = ("banking77", "clinc150", "hint3_curekart", "ag_news", "cr", "nlupp_banking")
SIZES, DRAWS, PRECISION = (100, 300, 1000), 200, 0.95


@dataclass(frozen=True)
class _RowsByNumber:
    """An embedder whose texts are the numbers of its rows."""

    rows: np.ndarray
    readers, rounding_margin = (), 0.0

    def embed(self, texts: list[str], exact: bool = False) -> Embedded:
        return Embedded(self.rows[list(map(int, texts))], np.zeros(len(texts), bool))


@dataclass(frozen=True)
class _LastColumn:
    """A head for "none" whose log odds are an embedding's last column."""

    shift: float = 0.0

    def chances(self, embeddings: np.ndarray) -> np.ndarray:
        return sigmoid(embeddings[:, -1] + self.shift)

    def shifted(self, log_odds: float) -> Self:
        return replace(self, shift=self.shift + log_odds)


def replayed(model: Predictor, texts: list[str]) -> Any:
    """A quick model that answers "0", "1" and so on as this one answers the texts."""
    space, probabilities = model.label_space, model.predict_proba(texts)
    ways, none_head = len(space), model.none_head and _LastColumn()
    rows = np.hstack([space.logits(probabilities[:, :ways]), log_odds(probabilities[:, ways:])])
    head = LinearHead(np.eye(rows.shape[1], ways), np.zeros(ways))
    return Predictor(space, _RowsByNumber(rows), head, Calibration(), none_head=none_head)


def promises(name: str) -> dict[str, Any]:
    texts, labels = train_and_test(name)[1]
    return over_draws(replayed(fit_head(embedded_task(name)), texts), labels)


def over_draws(model: Predictor, labels: list[Any]) -> dict[str, Any]:
    """For each size, the counts of promises and the mean coverage, where no promise covers 0."""
    numbers = list(map(str, range(len(labels))))
    rows = as_rows(model.label_space, numbers, labels)

    def answers(model: Predictor) -> tuple[np.ndarray, np.ndarray]:
        """Whether each answer that names a class is right, and its confidence."""
        prediction = model.classify(numbers)
        pairs = zip(prediction.decisions(), rows, prediction.confidences, strict=True)
        found = [
            (own == row.labels, sure) for own, row, sure in pairs if own and type(own) is tuple
        ]
        return tuple(np.array(found).reshape(-1, 2).T)

    is_right, confidences = answers(calibrate_rows(model, rows, precision=0))
    precisions = is_right[np.argsort(-confidences)].cumsum() / (1 + np.arange(len(is_right)))
    best = (1 + np.flatnonzero(precisions >= PRECISION)).max(initial=0)
    result: dict[str, Any] = {"draws": DRAWS, "best coverage": round(best / len(rows), 4)}
    for size in SIZES:
        rng, made = np.random.default_rng(size), []
        for _ in range(DRAWS):
            drawn = [rows[row] for row in rng.integers(len(rows), size=size)]
            try:
                made.append(answers(calibrate_rows(model, drawn, PRECISION))[0])
            except InputError:
                continue
        result[str(size)] = {
            "made": len(made),
            "broken": sum(bool(own.mean() < PRECISION) for own in made),
            "coverage": round(sum(map(len, made)) / DRAWS / len(rows), 4),
        }
    return result
