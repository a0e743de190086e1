"""Classifying a user's texts with a trained learner and a support set of their own."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.data.tasks import names_in_words
from metacl.episodes.none_of_the_above import with_threshold
from metacl.errors import InputError
from metacl.learners.learner import check_shots
from metacl.training.given_data import labelled_corpus
from metacl.training.scoring.on_rows import query_logits


def as_support(texts: Any, labels: Any, descriptions: Mapping[Any, str] | None) -> Corpus:
    """Build the support set. With no `descriptions`, labels that are words describe themselves."""
    support = labelled_corpus(texts, labels)
    if descriptions is None:
        descriptions = names_in_words(support.classes)
    described = {plain(label): words for label, words in descriptions.items()}
    support = support.described(described) if support else Corpus.of_classes(described, described)
    if len(support.classes) < 2:
        raise InputError(
            f"the support needs 2 classes or more, not {len(support.classes)}; with no examples, "
            "name them in `descriptions`"
        )
    return support


def predict(
    learner: nn.Module, support: Corpus, queries: list[str], threshold: float | None = None
) -> list[Any]:
    """Each query's label; None if it is empty, or if its best logit is under `threshold`."""
    if not support:
        check_shots(learner, 0)
    asked = [text for text in dict.fromkeys(queries) if text.strip()]
    logits = query_logits(learner, support, asked)
    if threshold is not None:
        logits = with_threshold(logits, threshold)
    labels = [*support.classes, None]
    answers = dict(zip(asked, (labels[c] for c in logits.argmax(1).tolist()), strict=True))
    return [answers.get(text) for text in queries]
