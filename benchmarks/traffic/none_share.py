"""`--allow-none` with unlabelled traffic, beside knowing the share of "none" and beside no flag.

Each draw splits the test rows in two. From one half come the unlabelled texts, with the given
share off-topic. The other half is judged, with its off-topic rows weighted to that share.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.traffic.models import embedded_task, train_and_test
from metacl.classifier.embedding import embed_examples
from metacl.classifier.fitting import fit_head
from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.classifier.heads.familiarity import USUAL_SHARE
from metacl.labels import NOT_LABELLED
from metacl.prediction import Examples

SHARES = 0.02, 0.05, 0.2, 0.5
# CLINC150 has many test rows, so its draws differ little.
DRAWS = {"hint3_curekart": 20, "hint3_sofmattress": 20, "clinc150": 4}
_MOST_UNLABELLED = 1000


def accuracies(name: str) -> dict[str, Any]:
    """{share: {contender: each draw's accuracy}}"""
    task, (texts, labels) = embedded_task(name), train_and_test(name)[1]
    rows = np.array(list(zip(texts, labels, strict=True)), dtype=object)
    is_none = np.array([label is None for label in labels])
    result, seeds = {}, range(DRAWS[name])
    for share in SHARES:
        draws = [_one_draw(task, rows[~is_none], rows[is_none], share, n) for n in seeds]
        result[str(share)] = {key: [draw[key] for draw in draws] for key in draws[0]}
    return result


def _one_draw(
    task: EmbeddedTask, in_scope: np.ndarray, off_topic: np.ndarray, share: float, seed: int
) -> dict[str, float]:
    rng, weights = np.random.default_rng(seed), np.array([1 - share, share])
    seen, judged = zip(
        *(np.array_split(rng.permutation(rows), 2) for rows in (in_scope, off_topic)), strict=True
    )
    total = min(_MOST_UNLABELLED, *(list(map(len, seen)) / weights))
    texts = [
        text for rows, w in zip(seen, weights, strict=True) for text in rows[: round(w * total), 0]
    ]
    unlabelled = Examples.of(texts, [NOT_LABELLED] * len(texts))
    task = replace(task, unlabelled=embed_examples(unlabelled, task.embedder, task.chunking))
    contenders = {
        "estimated": task,
        "known": replace(task, settings={**task.settings, "none_share": share}),
        "usual": replace(task, settings={**task.settings, "none_share": USUAL_SHARE}),
        "without": replace(task, label_space=replace(task.label_space, allow_none=False)),
    }
    found = {}
    for contender, own in contenders.items():
        model = fit_head(own)
        right = [np.mean(model.predict(rows[:, 0]) == rows[:, 1]) for rows in judged]
        found[contender] = round(float(weights @ right), 4)
    return found
