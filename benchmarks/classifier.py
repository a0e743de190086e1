"""`fit --head prototypes` beside frozen embeddings with logistic regression, and beside SetFit.

Every contender has all-MiniLM-L6-v2 and the same rows. The intent files pool their publishers'
training and test rows, so a quarter of each, chosen by a checksum of the text, is the test here.
"""

import tempfile
import time
import zlib
from typing import Any

import numpy as np

from benchmarks.common import measure, timed
from metacl.data import Corpus, read_corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.data.datasets.triplet_sets import load_triplet_set
from metacl.encoders.pretrained import MINILM

SHOTS = {"covid": 3, "banking77": 5, "clinc150": 5, "huff": 10, "fewrel": 10, "amzn": 3}
NAMED = ("banking77", "clinc150")
SEEDS = (0, 1, 2)


def load(name: str) -> tuple[Corpus, Corpus]:
    """The rows to draw training rows from, and the test rows."""
    if name not in NAMED:
        return load_triplet_set(name, "train"), load_triplet_set(name, "test")
    corpus = read_corpus(fetch(PublicFile(f"intents/{name}.jsonl"), None))
    is_test = np.array([zlib.crc32(text.encode()) % 4 == 0 for text in corpus.texts])
    return corpus.take(np.flatnonzero(~is_test)), corpus.take(np.flatnonzero(is_test))


def frozen(name: str) -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression

    from metacl.encoders import TransformerEncoder
    from metacl.encoders.embedder import TorchEmbedder

    (pool, test), encoder = load(name), TransformerEncoder(MINILM)
    embed = TorchEmbedder(encoder).embed
    tested, accuracies = embed(test.texts).vectors, []
    for seed in SEEDS:
        train = pool.draw(SHOTS[name], seed)[0]
        # scikit-learn's default C of 1 is far weaker on vectors of length 1.
        head = LogisticRegression(C=100, max_iter=1000).fit(
            embed(train.texts).vectors, train.labels
        )
        accuracies.append(head.score(tested, test.labels))
    return {"accuracy": accuracies, "test_rows": len(test)}


def ours(name: str, settings: dict[str, Any], seeds: tuple[int, ...] = SEEDS) -> dict[str, Any]:
    from metacl import FewShotClassifier

    pool, test = load(name)
    # SetFit's time leaves out importing transformers, so ours does too.
    FewShotClassifier(preset="instant", head="prototypes").fit(["one", "two"], [1, 2])
    figures = []
    for seed in seeds:
        train = pool.draw(SHOTS[name], seed)[0]
        classifier = FewShotClassifier(head="prototypes", random_state=seed, **settings)
        _, seconds = timed(lambda: classifier.fit(train.texts, train.labels))  # noqa: B023
        result = classifier.evaluate(test.texts, test.labels)
        figures.append((result.accuracy, result.calibration_error, seconds))
    return dict(zip(("accuracy", "ece", "seconds"), zip(*figures, strict=True), strict=True))


def setfit(name: str, time_limit: float | None = None) -> dict[str, Any]:
    """20 iterations at batch 16, on seed 0's rows. With a limit, it stops tuning at that time."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from transformers import TrainerCallback

    class Stopwatch(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if time_limit and time.perf_counter() - start > time_limit:
                control.should_training_stop = True

    pool, test = load(name)
    train = pool.draw(SHOTS[name], 0)[0]
    rows = Dataset.from_dict({"text": train.texts, "label": train.class_ids.tolist()})
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        model = SetFitModel.from_pretrained(MINILM)
        arguments = TrainingArguments(
            folder, batch_size=16, num_iterations=20, save_strategy="no", report_to="none"
        )
        Trainer(model, arguments, train_dataset=rows, callbacks=[Stopwatch()]).train()
        seconds = time.perf_counter() - start
    predicted = [train.classes[number] for number in model.predict(test.texts).tolist()]
    accuracy = np.mean(np.array(predicted) == np.array(test.labels))
    return {"accuracy": [float(accuracy)], "seconds": [seconds]}


if __name__ == "__main__":
    for name in SHOTS:
        measure("classifier", f"{name} frozen", frozen, name)
        default = measure("classifier", f"{name} metacl", ours, name, {})
        if name in NAMED:
            measure("classifier", f"{name} unnamed", ours, name, {"class_names": False})
        if name in ("covid", "banking77") and default:
            measure("classifier", f"{name} setfit", setfit, name)
            measure("classifier", f"{name} stopped", setfit, name, default["seconds"][0])
