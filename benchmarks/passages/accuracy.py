"""Accuracy on wrapped requests beside bare ones, and on texts of which every part may count."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from random import Random
from typing import Any

from benchmarks.general.sets import sample, score, suite, suite_rows
from benchmarks.passages.wrapping import LAYOUTS, wrapped
from metacl import FewShotClassifier, Predictor
from metacl.classifier.embedding import embed_frozen
from metacl.classifier.fitting import fit_head
from metacl.classifier.inputs.task import FitTask
from metacl.classifier.inputs.unwrapping import requests_of
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.labels import OneLabel
from metacl.prediction import Examples
from metacl.reading.chunks import MAX_CHUNKS, Chunking
from metacl.reading.remembering import remembering
from metacl.reading.sentences import SENTENCE_END

WORDS = (30, 100, 300)
ROWS = 200


@cache
def _stock() -> Predictor:
    """The default encoders, which embed each text once over all draws."""
    probe = FewShotClassifier(preset="instant").fit(["one", "two"], [1, 2]).predictor_
    return replace(probe, embedder=remembering(probe.embedder))


def instant_fit(texts: Sequence[str], labels: Sequence[str], allow_none: bool = False) -> Predictor:
    """The steps of `fit --preset instant`."""
    embedder: Any = _stock().embedder
    space = OneLabel(tuple(sorted(set(labels))), allow_none=allow_none)
    task, chunking = FitTask(space, Examples.of(texts, [*zip(labels)])), Chunking(MAX_CHUNKS)
    requests, gate = requests_of(task, embedder, chunking), Start.open("general").gate
    return fit_head(embed_frozen(task, requests, embedder, chunking, gate, _stock().settings))


def _in_wrappers(
    texts: Sequence[str], seed: int, layout: str = "email", words: Sequence[int] = WORDS
) -> list[str]:
    random = Random(seed)
    return [wrapped(text, random.choice(words), layout, "test", random) for text in texts]


def _accuracy(model: Predictor, texts: Sequence[str], labels: Sequence[Any]) -> float:
    return score("", list(map(str, labels)), list(map(str, model.classify(texts).labels())))


def _reading_whole(model: Predictor) -> Predictor:
    return replace(model, chunking=Chunking(model.chunking.most))


def _rows(name: str, draw: int) -> tuple[Corpus, Corpus]:
    """Five training rows a class, and test rows that no other draw has."""
    test = sample(suite(name, "test"), ROWS * (draw + 1))
    return suite(name, "train").draw(5, draw)[0], test.take(range(ROWS * draw, len(test)))


def wrapped_requests(name: str, draw: int) -> dict[str, float]:
    train, test = _rows(name, draw)
    model, emails = instant_fit(train.texts, train.labels), _in_wrappers(test.texts, draw)
    with_none = instant_fit(train.texts, train.labels, allow_none=True)
    from_emails = instant_fit(_in_wrappers(train.texts, 100 + draw), train.labels)
    cases = {
        "alone": (model, test.texts),
        **{f"{n} words": (model, _in_wrappers(test.texts, draw, words=[n])) for n in WORDS},
        **{layout: (model, _in_wrappers(test.texts, draw, layout)) for layout in LAYOUTS},
        "read whole": (_reading_whole(model), _in_wrappers(test.texts, draw, words=WORDS[:1])),
        "wrapped examples": (from_emails, emails),
        "none alone": (with_none, test.texts),
        "none email": (with_none, emails),
    }
    found = {key: _accuracy(own, texts, test.labels) for key, (own, texts) in cases.items()}
    if off_topic := [row["text"] for row in suite_rows(name, "test") if row["label"] is None]:
        alone = Random(draw).sample(off_topic, ROWS // 2)
        for key, texts in ("alone", alone), ("email", _in_wrappers(alone, draw)):
            found[f"off-topic {key}"] = _accuracy(with_none, texts, [None] * len(texts))
    return found


def fine_tuned(name: str, draw: int) -> dict[str, float]:
    train, test = _rows(name, draw)
    model = FewShotClassifier().fit(train.texts, train.labels).predictor_
    cases = {"tuned alone": test.texts, "tuned email": _in_wrappers(test.texts, draw)}
    return {key: _accuracy(model, texts, test.labels) for key, texts in cases.items()}


def ordinary_texts(name: str, rows: int, draws: int) -> dict[str, Any]:
    """Of BANKING77, only the rows of several sentences."""
    test = suite(name, "test")
    if name == "banking77":
        test = test.take([row for row, text in enumerate(test.texts) if SENTENCE_END.search(text)])
    test = sample(test, rows)
    found: dict[str, Any] = {"rows": len(test), "searched": [], "whole": []}
    for draw in range(draws):
        train = suite(name, "train").draw(5 if name == "banking77" else 8, draw)[0]
        model = instant_fit(train.texts, train.labels)
        found["searched"].append(_accuracy(model, test.texts, test.labels))
        found["whole"].append(_accuracy(_reading_whole(model), test.texts, test.labels))
        # The two would not show a loss that came from cutting the examples.
        whole = Chunking(MAX_CHUNKS).embed(train.texts, model.embedder).vectors
        assert model.examples and (model.examples.embeddings == whole).all()
    return found
