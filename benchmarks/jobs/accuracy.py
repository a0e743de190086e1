"""The accuracy of `fit`, at its defaults, on each kind of job."""

import tempfile
from functools import cache
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.general.frozen import CachedFit
from benchmarks.general.sets import DRAWS, INTENTS, sample, score, suite, suite_rows
from metacl import FewShotClassifier
from metacl.classifier.inputs.task import unlabelled_sample
from metacl.data import Corpus
from metacl.data.tasks import names_in_words
from metacl.encoders.pretrained import MINILM
from metacl.labelling.suggestions import stock_embedder
from metacl.prediction import Evaluation

ZERO_SHOT = (*INTENTS, "ag_news", "emotion", "sst5", "cr")
LANGUAGES = {"eng": "English", "deu": "German", "zho": "Chinese", "arb": "Arabic", "tha": "Thai"}
TEST_ROWS = {
    "banking77": 1000,
    "clinc150": 1000,
    "ag_news": 600,
    "emotion": 800,
    "sst5": 800,
    "cr": 753,
}


def _columns(rows: list[dict[str, Any]], label: str = "label") -> tuple[list[str], list[Any]]:
    return [row["text"] for row in rows], [row[label] for row in rows]


def _figures(result: Evaluation) -> dict[str, Any]:
    none = next((each["f1"] for each in result.classes if each["label"] is None), None)
    names = "accuracy", "ci95", "mcc", "micro_f1", "macro_f1", "calibration_error"
    return {name: getattr(result, name) for name in names} | {"none_f1": none}


def none_of_these(name: str, examples_of_none: bool, seed: int) -> dict[str, Any]:
    if name == "clinc150":
        nones = [row for row in suite_rows(name, "train") if row["label"] is None]
        train, test = (
            suite_rows(name, "train_5") + nones * examples_of_none,
            suite_rows(name, "test"),
        )
    else:
        train, test = suite_rows(name, "train_v1"), suite_rows(name, "test_v1")
    classifier = FewShotClassifier(none_share=0.4, random_state=seed).fit(*_columns(train))
    return _figures(classifier.evaluate(*_columns(test)))


def nlupp() -> tuple[tuple[list[str], list[Any]], tuple[list[str], list[Any]]]:
    """Folds 0 and 1 to train, and the other 18 to test."""
    rows = suite_rows("nlupp_banking", "train") + suite_rows("nlupp_banking", "test")
    train, test = ([row for row in rows if (row["fold"] < 2) == trains] for trains in (True, False))
    return _columns(train, "labels"), _columns(test, "labels")


def several_labels(settings: dict[str, Any]) -> dict[str, Any]:
    train, test = nlupp()
    return _figures(FewShotClassifier(multi_label=True, **settings).fit(*train).evaluate(*test))


def several_labels_by_peer(peer: str) -> dict[str, Any]:
    """Both on all-MiniLM-L6-v2. SetFit has its paper's 20 iterations, and one-vs-rest."""
    (texts, labels), (test_texts, truths) = nlupp()
    binarizer = MultiLabelBinarizer().fit(labels + truths)
    targets, truths = binarizer.transform(labels), binarizer.transform(truths)
    if peer == "logistic":
        embed = stock_embedder(MINILM, "cpu").embed
        head = OneVsRestClassifier(LogisticRegression(C=10, class_weight="balanced"))
        answers = head.fit(embed(texts).vectors, targets).predict(embed(test_texts).vectors)
    else:
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        model = SetFitModel.from_pretrained(MINILM, multi_target_strategy="one-vs-rest")
        rows = Dataset.from_dict({"text": texts, "label": targets.tolist()})
        with tempfile.TemporaryDirectory() as folder:
            quiet = {"save_strategy": "no", "report_to": "none"}
            Trainer(model, TrainingArguments(folder, num_iterations=20, **quiet), rows).train()
        answers = np.asarray(model.predict(test_texts))
    return {f"{kind}_f1": f1_score(truths, answers, average=kind) for kind in ("micro", "macro")}


@cache
def _cached_fit() -> CachedFit:
    return CachedFit()


def _names(classes: list[str]) -> list[str]:
    """For the peer, which needs words for every class, even for CLINC150's bare "yes" and "no"."""
    words = names_in_words(classes)
    return [words.get(label, label) for label in classes]


def no_labels(name: str) -> dict[str, Any]:
    """The unlabelled texts are the training split's. Each figure is a list over draws."""
    pool, test = suite(name, "train"), sample(suite(name, "test"), TEST_ROWS[name])
    classes, fit = sorted(pool.classes), _cached_fit()
    unlabelled = unlabelled_sample(pool.texts, len(classes))

    def accuracy(train: Corpus, texts: list[str]) -> float:
        if name in INTENTS and train:  # large enough to be fine-tuned
            classifier = FewShotClassifier().fit(train.texts, train.labels, unlabelled=texts)
            return round(classifier.score(test.texts, test.labels), 4)
        return score("", test.labels, fit(train, test.texts, classes, texts)[0])

    embed = stock_embedder(MINILM, "cpu").embed
    cosines = embed(test.texts).vectors @ embed(_names(classes)).vectors.T
    draws = [suite(name, "train_5")] if name in INTENTS else [pool.draw(5, d)[0] for d in DRAWS]
    return {
        "nearest name": [score("", test.labels, [classes[c] for c in cosines.argmax(1)])],
        "0": [accuracy(Corpus([], []), [])],
        "0 unlabelled": [accuracy(Corpus([], []), unlabelled)],
        "5": [accuracy(train, []) for train in draws],
        "5 unlabelled": [accuracy(train, unlabelled) for train in draws],
    }


def at_eight_a_class(name: str, draws: int, rows: int, settings: dict[str, Any]) -> dict[str, Any]:
    pool, test = suite(name, "train"), sample(suite(name, "test"), rows)
    results = []
    for draw in range(draws):
        train = pool.draw(8, draw)[0]
        predictor = FewShotClassifier(**settings).fit(train.texts, train.labels).predictor_
        prediction = predictor.classify(test.texts)
        results.append(score("", test.labels, prediction.labels()))
    return {"accuracy": results, "rows": len(test), "cut": int(prediction.was_cut.sum())}
