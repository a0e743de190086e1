"""Classifying a user's texts with a trained learner and a support set of their own."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.data.tasks import names_in_words
from metacl.encoders.base import evaluating
from metacl.errors import InputError
from metacl.learners.base import check_shots
from metacl.learners.support import condition, described_classes
from metacl.training.given_data import labelled_corpus
from metacl.training.testing import QUERIES_AT_A_TIME


def as_support(texts: Any, labels: Any, descriptions: Mapping[Any, str] | None) -> Corpus:
    """With no `descriptions`, the labels that are words describe their classes."""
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


def predict(learner: nn.Module, support: Corpus, queries: list[str]) -> list[Any]:
    """Each query's label, and None for an empty one."""
    if not support:
        check_shots(learner, 0)
    asked = [text for text in dict.fromkeys(queries) if text.strip()]
    answers: dict[str, Any] = {}
    with evaluating(learner):
        logits = condition(learner, support)
        for start in range(0, len(asked), QUERIES_AT_A_TIME):
            part = asked[start : start + QUERIES_AT_A_TIME]
            columns = logits(part).argmax(1).tolist()
            answers.update(zip(part, (support.classes[c] for c in columns), strict=True))
    return [answers.get(text) for text in queries]
