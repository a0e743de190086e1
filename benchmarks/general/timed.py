"""Whole fits with their times, and SetFit on the same rows."""

import tempfile
from typing import Any

from benchmarks.common import timed
from benchmarks.general.sets import one_of_six, score, suite
from metacl import FewShotClassifier
from metacl.classifier.presets import E5_SMALL
from metacl.data import Corpus
from metacl.encoders.pretrained import MINILM

_TIMED_SETFIT_STEPS = 40


def on_intents(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    train, test = suite(name, "train_5"), suite(name, "test")
    classifier = FewShotClassifier(**settings).fit(train.texts, train.labels)
    result = classifier.evaluate(test.texts, test.labels)
    return {"accuracy": result.accuracy, "ci95": result.ci95, "ece": result.calibration_error}


def at_64_a_class(name: str, draw: int) -> dict[str, Any]:
    train, test = one_of_six(name, draw, shots=64)
    classifier = FewShotClassifier().fit(train.texts, train.labels)
    return {"score": score(name, test.labels, classifier.predict(test.texts).tolist())}


def cost(settings: dict[str, Any], a_thousand_rows: bool = False) -> dict[str, Any]:
    """On BANKING77. The fit's time includes importing transformers and loading the encoders."""
    pool = suite("banking77", "train")
    train = pool.draw(13, 0)[0] if a_thousand_rows else suite("banking77", "train_5")
    classifier = FewShotClassifier(**settings)
    _, seconds = timed(lambda: classifier.fit(train.texts, train.labels))
    texts = pool.texts[::20]
    _, predicting = timed(lambda: classifier.predict(texts))
    return {"rows": len(train), "seconds": seconds, "texts_a_second": len(texts) / predicting}


def _setfit(model_name: str, train: Corpus, prompt: str = "", **arguments: Any) -> tuple[Any, Any]:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    rows = {"text": [prompt + text for text in train.texts], "label": train.class_ids.tolist()}
    model = SetFitModel.from_pretrained(model_name)
    model.model_body.max_seq_length = 256
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, save_strategy="no", report_to="none", **arguments)
        trainer = Trainer(model, settings, train_dataset=Dataset.from_dict(rows))
        return model, timed(trainer.train)[1]


def setfit_on(name: str) -> dict[str, Any]:
    """With its defaults, on the first draw. It takes one encoder, so it gets our stronger one."""
    train, test = one_of_six(name, 0)
    model, _ = _setfit(E5_SMALL, train, "query: ")
    columns = model.predict([f"query: {text}" for text in test.texts]).tolist()
    return {"score": score(name, test.labels, [train.classes[column] for column in columns])}


def setfit_time() -> dict[str, Any]:
    """Its paper's 20 iterations on BANKING77. Steps cost alike, so the first ones are timed."""
    train = suite("banking77", "train_5")
    steps = -(-2 * 20 * len(train) // 16)
    _, seconds = _setfit(MINILM, train, num_iterations=20, max_steps=_TIMED_SETFIT_STEPS)
    return {"steps": steps, "timed_steps": _TIMED_SETFIT_STEPS, "timed_seconds": seconds}
