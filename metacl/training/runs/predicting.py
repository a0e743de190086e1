"""Classifying a user's texts with a trained learner and a support set of their own."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.data.tasks import names_in_words
from metacl.encoders.base import evaluating
from metacl.episodes.none import with_level
from metacl.errors import InputError
from metacl.learners.base import check_shots
from metacl.learners.support import condition, described_classes
from metacl.training.given_data import labelled_corpus
from metacl.training.runs.testing import QUERIES_AT_A_TIME


def as_support(texts: Any, labels: Any, descriptions: Mapping[Any, str] | None) -> Corpus:
    """Build the support set. With no `descriptions`, labels that are words describe themselves."""
    support = labelled_corpus(texts, labels)
    if descriptions is None:
        descriptions = names_in_words(support.classes)
    described = {plain(label): words for label, words in descriptions.items()}
    support = support.described(described) if support else described_classes(described)
    if len(support.classes) < 2:
        raise InputError(
            f"the support needs 2 classes or more, not {len(support.classes)}; with no examples, "
            "name them in `descriptions`"
        )
    return support


def predict(
    learner: nn.Module, support: Corpus, queries: list[str], none_level: float | None = None
) -> list[Any]:
    """Each query's label; None if it is empty, or if its best logit is under `none_level`."""
    if not support:
        check_shots(learner, 0)
    asked = [text for text in dict.fromkeys(queries) if text.strip()]
    labels = [*support.classes, None]
    answers: dict[str, Any] = {}
    with evaluating(learner):
        logits = condition(learner, support)
        for start in range(0, len(asked), QUERIES_AT_A_TIME):
            part = asked[start : start + QUERIES_AT_A_TIME]
            scores = logits(part) if none_level is None else with_level(logits(part), none_level)
            answers.update(zip(part, (labels[c] for c in scores.argmax(1).tolist()), strict=True))
    return [answers.get(text) for text in queries]
