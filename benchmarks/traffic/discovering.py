"""`discover` beside BERTopic, with classes held out of a model, and on large files.

The sets are samples of the published test splits, without CLINC150's out-of-scope rows. Both tools
get the same all-MiniLM-L6-v2 embeddings. METACL_DATA must hold the `suite` folder, and the keys
`bertopic/...` need `pip install bertopic`.
"""

import contextlib
import io
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.general.frozen import CachedFit
from benchmarks.labelling import embedded, sample
from benchmarks.traffic.models import Remembering
from metacl import FewShotClassifier
from metacl.cli import main
from metacl.labelling import discover
from metacl.labelling.groups import discovery
from metacl.reading import Embedded
from metacl.tables import write_table

SETS = ("banking77", "clinc150", "stackoverflow")
POOL, DRAWN, SEEDS = 3000, 2700, range(3)
HELD_OUT_SEEDS, NEW_CLASSES, ROWS_OF_A_NEW_CLASS = range(5), 5, 60

# From texts, their embeddings and a seed, to each method's clusters. A row in none has -1.
Methods = Callable[[list[str], np.ndarray, int], dict[str, Any]]


def by_discover(texts: list[str], vectors: np.ndarray, seed: int) -> dict[str, Any]:
    embedder = Remembering(None, dict(zip(texts, vectors, strict=True)))
    clusters = np.full(len(texts), -1)
    with patch.object(discovery, "stock_embedder", return_value=embedder):
        for number, group in enumerate(discover(texts)):
            clusters[group.rows] = number
    return {"discover": clusters}


def by_bertopic(texts: list[str], vectors: np.ndarray, seed: int) -> dict[str, Any]:
    """With its default smallest topic, and with one that suits the small classes of a sample."""
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction

    reduced = BERTopic().umap_model.set_params(random_state=seed, n_jobs=1).fit_transform(vectors)
    found = {}
    for smallest in (10, 5):
        model = BERTopic(umap_model=BaseDimensionalityReduction(), min_topic_size=smallest)
        topics = np.array(model.fit_transform(texts, reduced)[0])
        # What `reduce_outliers(strategy="embeddings")` does, on the embeddings before UMAP.
        means = np.stack([vectors[topics == topic].mean(0) for topic in range(topics.max() + 1)])
        nearest = (vectors @ means.T / np.linalg.norm(means, axis=1)).argmax(1)
        found[f"{smallest}"] = topics
        found[f"{smallest}, assigned"] = np.where(topics < 0, nearest, topics)
    return found


def agreement(name: str, methods: Methods, package: str) -> dict[str, Any]:
    """For each method and seed, the adjusted Rand index and the number of groups."""
    texts, labels = sample(name, "test", POOL)
    vectors, scores = embedded(texts), {}
    for seed in SEEDS:
        rows = np.random.default_rng(seed).permutation(len(texts))[:DRAWN]
        for method, found in methods([texts[row] for row in rows], vectors[rows], seed).items():
            # Each row in no group is a group of its own. As one group they would score far less.
            alone = np.where(found < 0, -1 - np.arange(len(rows)), found)
            index = round(adjusted_rand_score(labels[rows], alone), 4)
            scores.setdefault(method, []).append({"index": index, "groups": int(found.max()) + 1})
    return {"classes": len(set(labels)), "scores": scores, package: version(package)}


def held_out() -> dict[str, Any]:
    """For each seed, the ranks of the groups whose commonest class the model has never seen."""
    shots, test, train = (
        sample("banking77", part, 20_000) for part in ("train_5", "test", "train")
    )
    texts, labels = test[0] + train[0], np.concatenate([test[1], train[1]])
    # The encoders are frozen, so these serve every seed.
    vectors = dict(zip(test[0], CachedFit().embed(test[0]), strict=True))
    draws = []
    for seed in HELD_OUT_SEEDS:
        rng = np.random.default_rng(seed)
        new = rng.choice(np.unique(labels), NEW_CLASSES, replace=False)
        is_known = ~np.isin(shots[1], new)
        classifier = FewShotClassifier(preset="instant")
        model = classifier.fit(np.array(shots[0])[is_known], shots[1][is_known]).predictor_
        rows = np.flatnonzero(~np.isin(test[1], new))[:DRAWN].tolist()
        for name in new:
            rows += np.flatnonzero(labels == name)[:ROWS_OF_A_NEW_CLASS].tolist()
        model = replace(model, embedder=Remembering(model.embedder, vectors))
        groups = discover([texts[row] for row in rows], model)
        leaders = [Counter(labels[rows][group.rows]).most_common(1)[0][0] for group in groups]
        ranks = {name: leaders.index(name) + 1 if name in leaders else None for name in new}
        draws.append({"groups": len(groups), "ranks": ranks})
    return {"draws": draws}


class Synthetic:
    """Embeds "N ..." as a noisy point near one of 100 centres, and counts the time it takes."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.centres, self.noise = rng.standard_normal((100, 384), "f4"), rng
        self.seconds = 0.0

    def embed(self, texts: Sequence[str]) -> Embedded:
        start = time.process_time()
        centres = self.centres[[int(text.partition(" ")[0]) % 100 for text in texts]]
        vectors = centres + 4 * (self.noise.random(centres.shape, "f4") - 0.5)
        self.seconds += time.process_time() - start
        return Embedded(vectors, np.zeros(len(texts), bool))


def large_file(count: int) -> dict[str, Any]:
    """The command's processor time, from reading the file to writing it, less the embedding."""
    texts, embedder = sample("banking77", "train", 10_000)[0], Synthetic()
    with tempfile.TemporaryDirectory() as folder:
        file, printed = Path(folder, "export.csv"), io.StringIO()
        write_table(file, [["text"], *([f"{n} {texts[n % len(texts)]}"] for n in range(count))])
        start = time.process_time()
        with (
            patch.object(discovery, "stock_embedder", return_value=embedder),
            contextlib.redirect_stdout(printed),
            contextlib.suppress(SystemExit),
        ):
            main(["discover", str(file), "-o", str(Path(folder, "groups.csv"))])
        seconds = time.process_time() - start - embedder.seconds
    return {"seconds": round(seconds, 1), "printed": printed.getvalue().splitlines()[-1]}
