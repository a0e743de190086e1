"""Time and peak memory at the usual size of a job and at ten times that."""

import csv
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import metacl
from benchmarks.classifier import load
from benchmarks.common import measure, timed
from metacl.prediction.streaming import answered_rows
from metacl.tables import open_texts


def fit(classes: int, examples: int) -> dict[str, Any]:
    pool, _ = load("clinc150")
    train = pool.only(pool.classes[:classes]).draw(examples, seed=0)[0]
    metacl.FewShotClassifier(preset="instant", head="prototypes").fit(
        ["one", "two"], [1, 2]
    )  # the imports
    classifier = metacl.FewShotClassifier(head="prototypes")
    return {"seconds": timed(lambda: classifier.fit(train.texts, train.labels))[1]}


def train(steps: int) -> dict[str, Any]:
    config = metacl.load_config("fewrel/proto", {"steps": steps, "validation.every": 0})
    with tempfile.TemporaryDirectory() as folder:
        return {"seconds": metacl.meta_train(config, folder).metrics()[-1]["seconds"]}


def predict(rows: int) -> dict[str, Any]:
    pool, test = load("clinc150")
    few = pool.draw(1, seed=0)[0]
    model = (
        metacl.FewShotClassifier(preset="instant", head="prototypes")
        .fit(few.texts, few.labels)
        .predictor_
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.csv")
        with path.open("w", newline="") as file:
            texts = enumerate(islice(cycle(test.texts), rows))
            csv.writer(file).writerows([["text"], *([f"{text} {n}"] for n, text in texts)])
        table = open_texts(path)
        return {"seconds": timed(lambda: sum(1 for _ in answered_rows(model, table)))[1]}


if __name__ == "__main__":
    for classes, examples in ((15, 5), (15, 50), (150, 5)):
        measure("growth", f"fit, {classes} classes of {examples} examples", fit, classes, examples)
    for steps in (500, 5000):
        measure("growth", f"meta-train, {steps:,} steps", train, steps)
    for rows in (4000, 40_000):
        measure("growth", f"predict, {rows:,} rows", predict, rows)
