"""Exported, served and distilled models beside their peers, on BANKING77's standard 5-shot file.

In the speed rows both sides have all-MiniLM-L6-v2. SetFit's head is fitted without contrastive
training, which does not change its speed. The distilled model's teacher is the default `fit`.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks.common import measure, timed
from benchmarks.load import load_test
from metacl import FewShotClassifier, Predictor
from metacl.data import Corpus, read_corpus
from metacl.data.datasets.download import PublicFile, fetch
from metacl.encoders.pretrained import MINILM
from metacl.export.distilling import distil
from metacl.export.onnx_export import export_onnx

TURNS, SINGLE_TEXTS = 3, 300
CLIENTS, SECONDS_OF_LOAD = 32, 15
TEXT = "My card has still not arrived"
# A child counts its parent's memory as its own peak, so a small process starts the measured one.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def banking(part: str) -> Corpus:
    return read_corpus(fetch(PublicFile(f"suite/banking77/{part}.jsonl.gz"), None))


def exported(work: Path) -> Path:
    """The export's folder, within the fitted model's. The first row that needs it makes it."""
    if not (work / "model/onnx").exists():
        train = banking("train_5")
        classifier = FewShotClassifier(MINILM, precision="fp32", device="cpu")
        classifier.fit(train.texts, train.labels).save(work / "model")
        export_onnx(classifier.predictor_, work / "model/onnx")
    return work / "model/onnx"


def setfit() -> Any:
    from setfit import SetFitModel

    train, model = banking("train_5"), SetFitModel.from_pretrained(MINILM, device="cpu")
    model.model_head.fit(model.encode(train.texts), train.labels)
    return model


def take_turns(
    contenders: dict[str, Callable[[Any], Any]], inputs: Sequence[Any]
) -> dict[str, float]:
    """Each contender's median milliseconds over the inputs."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for each in inputs:
        for name, work in contenders.items():
            times[name].append(timed(partial(work, each))[1])
    return {name: round(1e3 * statistics.median(found), 3) for name, found in times.items()}


def starting(work: Path) -> dict[str, Any]:
    """The peer opens a folder too, so that neither waits for the network."""
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(MINILM, device="cpu").save(str(work / "peer"))
    encode = (
        "import sys, sentence_transformers\n"
        "sentence_transformers.SentenceTransformer(sys.argv[1]).encode(sys.argv[2])"
    )
    commands = {
        "metacl": ["-m", "metacl", "predict", exported(work), "--text", TEXT],
        "peer": ["-c", encode, work / "peer", TEXT],
    }
    runs: dict[str, list[list[float]]] = {name: [] for name in commands}
    for _ in range(TURNS):
        for name, command in commands.items():
            output = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])
            runs[name].append(list(map(float, output.split())))
    medians = {name: np.median(found, axis=0) for name, found in runs.items()}
    return {
        "ms": {name: round(1e3 * seconds) for name, (seconds, _) in medians.items()},
        "megabytes": {name: round(peak / 1e6) for name, (_, peak) in medians.items()},
    }


def latency(work: Path) -> dict[str, Any]:
    """They take turns of many texts, since PyTorch's threads spin for a while after each call."""
    contenders = {
        "metacl": Predictor.load(exported(work)).predict,
        "peer": partial(setfit().predict, show_progress_bar=False),
    }
    texts = banking("test").texts
    singles = [[text] for text in texts[:: len(texts) // SINGLE_TEXTS]]
    turns = [
        {
            name: take_turns({name: predict}, singles[turn::TURNS])[name]
            for name, predict in contenders.items()
        }
        for turn in range(TURNS)
    ]
    return {"ms": {name: statistics.median(turn[name] for turn in turns) for name in contenders}}


@contextmanager
def server(*command: Any) -> Iterator[int]:
    """Yields its port."""
    with subprocess.Popen(
        [sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield urlsplit(process.stdout.readline().strip()).port
        finally:
            process.terminate()


def serving(work: Path) -> dict[str, Any]:
    setfit().save_pretrained(work / "setfit")
    texts, results = banking("test").texts, {}
    texts = np.random.default_rng(0).permutation(texts).tolist()
    for name, command in {
        "metacl": ["metacl", "serve", exported(work), "--port", "0"],
        "peer": ["benchmarks.setfit_server", work / "setfit"],
    }.items():
        with server(*command) as port:
            load_test(port, texts, clients=1, seconds=1)
            results[name] = load_test(port, texts, CLIENTS, SECONDS_OF_LOAD)
    return results


def predicting(work: Path) -> dict[str, Any]:
    from sentence_transformers import SentenceTransformer

    test, labels = banking("test"), {}
    models = {
        "metacl": Predictor.load(exported(work)),
        "fitted": Predictor.load(work / "model", "cpu"),
    }

    def predict(name: str, texts: list[str]) -> None:
        labels[name] = np.array(models[name].predict(texts))

    contenders = {name: partial(predict, name) for name in models}
    contenders["peer"] = SentenceTransformer(MINILM, device="cpu").encode
    take_turns(contenders, [test.texts[:64]])
    times = take_turns(contenders, [test.texts] * TURNS)
    changed = int((labels["metacl"] != labels["fitted"]).sum())
    return {"ms": times, "rows": len(test), "changed labels": changed}


def distilling(work: Path) -> dict[str, Any]:
    """The training file's texts, without their labels, are the unlabelled ones."""
    train, test, unlabelled = banking("train_5"), banking("test"), banking("train").texts
    teacher = FewShotClassifier(device="cpu").fit(train.texts, train.labels).predictor_
    result, seconds = timed(lambda: distil(teacher, unlabelled))
    figures: dict[str, Any] = {"ms": {}, "accuracy": {}}
    for name, model in {"metacl": result.student, "peer": teacher}.items():
        evaluation, taken = timed(partial(model.evaluate, test.texts, test.labels))
        figures["ms"][name] = round(1e3 * taken, 1)
        figures["accuracy"][name] = [evaluation.accuracy, evaluation.ci95]
    return figures | {"agreement": result.agreement, "seconds to distil": round(seconds)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for study in (starting, latency, serving, predicting, distilling):
            measure("serving", study.__name__, study, Path(folder))
