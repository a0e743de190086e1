"""`suggest` beside random rows and margin sampling, and the speed of `suggest` and of the page.

The public labels stand in for the person. Each round adds one label a class on average, and the
prototype head is then tested, on frozen all-MiniLM-L6-v2 without the class names. Pools
and tests are samples of the published splits, without CLINC150's out-of-scope rows. Each seed
takes its own four fifths of the pool. METACL_DATA must hold the `suite` folder.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import measure, timed
from metacl.encoders.pretrained import MINILM
from metacl.labelling.selection import sample_size, typical_rows
from metacl.storage import cache_dir
from metacl.store.migrations.format1 import prototypes_head
from metacl.store.migrations.old_heads import PrototypeHead
from metacl.tables import write_table

SEEDS = (0, 1, 2)
ROUNDS = 8
# The rows of each set's pool and of its test.
SETS = {
    "banking77": (6000, 2000),
    "clinc150": (7000, 2000),
    "ag_news": (1600, 800),
    "emotion": (1600, 800),
    "sst5": (1600, 800),
}

# From the pool [N, D], the labelled rows, their classes' scores for the pool and a count, to rows.
Method = Callable[[np.ndarray, list[int], np.ndarray | None, int], list[int]]


def sample(name: str, part: str, count: int) -> tuple[list[str], np.ndarray]:
    path = Path(os.environ["METACL_DATA"], "suite", name, f"{part}.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["label"] is not None]
    rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:count]]
    return [row["text"] for row in rows], np.array([row["label"] for row in rows])


def embedded(texts: list[str]) -> np.ndarray:
    from metacl.encoders import TransformerEncoder
    from metacl.encoders.embedder import TorchEmbedder
    from metacl.encoders.frozen import EmbeddingCache

    cache = EmbeddingCache(cache_dir() / "labelling-benchmark.sqlite")
    known = cache.read(texts)
    if missing := [text for text in texts if text not in known]:
        embedder = TorchEmbedder(TransformerEncoder(MINILM, precision="fp32"))
        new = dict(zip(missing, embedder.embed(missing).vectors, strict=True))
        cache.write(new)
        known |= new
    return np.stack([known[text] for text in texts])


def unlabelled(pool: np.ndarray, labelled: list[int]) -> np.ndarray:
    return np.setdiff1d(np.arange(len(pool)), labelled)


def at_random(pool: np.ndarray, labelled: list[int], scores: Any, count: int) -> list[int]:
    return unlabelled(pool, labelled)[:count].tolist()  # the pool is shuffled


def by_margin(pool: np.ndarray, labelled: list[int], scores: Any, count: int) -> list[int]:
    if scores is None or scores.shape[1] < 2:
        return at_random(pool, labelled, scores, count)
    left = unlabelled(pool, labelled)
    second, first = np.sort(scores[left], axis=1)[:, -2:].T
    return left[np.argsort(first - second)[:count]].tolist()


def suggested(pool: np.ndarray, labelled: list[int], scores: Any, count: int) -> list[int]:
    left = unlabelled(pool, labelled)
    return left[typical_rows(pool[left], count, pool[labelled])].tolist()


def fitted(embeddings: np.ndarray, labels: np.ndarray) -> tuple[Any, np.ndarray]:
    classes, class_ids = np.unique(labels, return_inverse=True)
    return PrototypeHead(**prototypes_head(embeddings, class_ids)), classes


def in_rounds(name: str, methods: dict[str, Method]) -> dict[str, Any]:
    """For each method, [seeds, rounds] of the test accuracy and of the classes found."""
    pool_size, test_size = SETS[name]
    (texts, all_labels), (test_texts, truths) = (
        sample(name, "train", pool_size),
        sample(name, "test", test_size),
    )
    whole_pool, test, class_count = embedded(texts), embedded(test_texts), len(set(all_labels))
    result: dict[str, Any] = {"classes": class_count, "pool": 4 * len(texts) // 5}
    result |= {"test": len(test), "accuracy": {}, "classes_found": {}}
    for method, choose in methods.items():
        accuracy = np.zeros((len(SEEDS), ROUNDS))
        found = np.zeros((len(SEEDS), ROUNDS), dtype=int)
        for seed in SEEDS:
            rows = np.random.default_rng(seed).permutation(len(texts))[: result["pool"]]
            pool, labels, labelled, scores = whole_pool[rows], all_labels[rows], [], None
            for turn in range(ROUNDS):
                labelled += choose(pool, labelled, scores, class_count)
                head, classes = fitted(pool[labelled], labels[labelled])
                scores = head.scores(pool) if choose is by_margin else None
                accuracy[seed, turn] = np.mean(classes[head.scores(test).argmax(1)] == truths)
                found[seed, turn] = len(classes)
        result["accuracy"][method] = accuracy.round(4).tolist()
        result["classes_found"][method] = found.tolist()
    return result


def made_up_export(path: Path, count: int) -> Path:
    """Distinct rows, each of two BANKING77 messages."""
    texts = sample("banking77", "train", 10_000)[0]
    pairs = np.random.default_rng(0).integers(len(texts), size=(count, 2))
    rows = ([number, f"{texts[a]} {texts[b]}"] for number, (a, b) in enumerate(pairs))
    write_table(path, [["id", "text"], *rows])
    return path


def large_file(rows: int, count: int) -> dict[str, Any]:
    """`suggest` beside embedding the whole file, whose time is scaled up from a sample's."""
    from metacl.encoders import TransformerEncoder
    from metacl.encoders.embedder import TorchEmbedder
    from metacl.labelling import suggest
    from metacl.tables import open_texts

    with tempfile.TemporaryDirectory() as folder:
        table = open_texts(made_up_export(Path(folder, "export.csv"), rows))
        texts, reading = timed(lambda: [row.cells[1] for row in table])
    _, choosing = timed(lambda: suggest(texts, count))
    embedder, some = TorchEmbedder(TransformerEncoder(MINILM)), texts[: sample_size(count)]
    _, embedding = timed(lambda: embedder.embed(some))
    return {
        "seconds": round(reading + choosing, 1),
        "seconds_to_embed_all": round(embedding * rows / len(some), 1),
    }


def next_row(rows: int, answers: int) -> dict[str, Any]:
    """From sending a label to having the next row, over HTTP, while a model is being trained."""
    import httpx

    with tempfile.TemporaryDirectory() as folder:
        file = made_up_export(Path(folder, "export.csv"), rows)
        command = [sys.executable, "-m", "metacl", "label", file, "-o", Path(folder, "model")]
        with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as run:
            try:
                address, token = run.stdout.readline().strip().split("?token=")
                headers = {"Authorization": f"Bearer {token}", "X-Tab": "benchmark"}
                client = httpx.Client(base_url=f"{address}api", headers=headers, trust_env=False)
                state, seconds = client.get("state").json(), []
                while len(seconds) < answers:
                    labels = [f"class {state['labelled'] % 20}"]
                    answer = {"key": state["row"]["key"], "labels": labels, "new": labels}
                    was_training = state["training"]["running"]
                    reply, taken = timed(partial(client.post, "answer", json=answer))
                    state = reply.raise_for_status().json()
                    if was_training:
                        seconds.append(taken)
                    elif state["labelled"] >= 100:
                        state = client.post("train").raise_for_status().json()
                    time.sleep(0.25)  # faster than anyone labels
            finally:
                run.terminate()
    median, slow, slowest = (1000 * np.quantile(seconds, [0.5, 0.95, 1])).round(1).tolist()
    return {"median_ms": median, "p95_ms": slow, "slowest_ms": slowest}


if __name__ == "__main__":
    contenders = {"random": at_random, "margin": by_margin, "suggest": suggested}
    for name in SETS:
        measure("labelling", f"accuracy/{name}", in_rounds, name, contenders)
    measure("labelling", "speed/suggest", large_file, 100_000, 200)
    measure("labelling", "speed/page", next_row, 20_000, 200)
