"""Models that are fitted once, and answer many draws of the same rows without embedding again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.general.sets import suite, suite_rows
from benchmarks.jobs.accuracy import nlupp
from metacl import FewShotClassifier
from metacl.classifier import estimator
from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.reading import Embedded

Columns = tuple[list[str], list[Any]]
WITH_NONE = ("hint3_curekart", "hint3_sofmattress", "clinc150")
_SHOTS = 8


class Remembering:
    """An embedder that embeds each text once."""

    rounding_margin = 0.0

    def __init__(self, embedder: Any, known: dict[str, np.ndarray]) -> None:
        self._embedder, self._known = embedder, known

    def __getattr__(self, name: str) -> Any:
        return getattr(self._embedder, name)

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        if not len(texts):
            return self._embedder.embed(texts)
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self._embedder.embed(new).vectors, strict=True))
        return Embedded(np.stack([self._known[t] for t in texts]), np.zeros(len(texts), bool))


def train_and_test(name: str) -> tuple[Columns, Columns]:
    """A set's usual few training rows, and its test rows. A label of None fits no class."""
    if name == "nlupp_banking":
        return nlupp()
    if name.startswith("hint3"):
        return _columns(name, "train_v1"), _columns(name, "test_v1")
    if name in ("banking77", "clinc150"):
        return _columns(name, "train_5"), _columns(name, "test")
    train = suite(name, "train").draw(_SHOTS, 0)[0]
    return (train.texts, train.labels), _columns(name, "test")


@cache
def embedded_task(name: str) -> EmbeddedTask:
    """What a default fit gives to `fit_head`, after any fine-tuning."""
    options = {"allow_none": name in WITH_NONE, "multi_label": name == "nlupp_banking"}
    with patch.object(estimator, "fit_head", wraps=estimator.fit_head) as fit_head:
        FewShotClassifier(random_state=0, **options).fit(*train_and_test(name)[0])
    task = fit_head.call_args.args[0]
    return replace(task, embedder=Remembering(task.embedder, {}))


def _columns(name: str, part: str) -> Columns:
    rows = suite_rows(name, part)
    return [row["text"].strip() for row in rows], [row["label"] for row in rows]
