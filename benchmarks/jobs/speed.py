"""How long `fit` takes on each kind of job, and how that grows."""

from typing import Any

import numpy as np

from benchmarks.common import timed
from benchmarks.general.sets import sample, suite, suite_rows
from metacl import FewShotClassifier


def _fit(
    settings: dict[str, Any], texts: list[str], labels: list[Any], **more: Any
) -> dict[str, Any]:
    """The time includes loading the encoders."""
    return {"seconds": timed(lambda: FewShotClassifier(**settings).fit(texts, labels, **more))[1]}


def every_option(rows: int = 1000, classes: int = 15, repeats: int = 1) -> dict[str, Any]:
    """CLINC150, with none allowed and as many unlabelled rows again. `repeats` lengthens a text."""
    pool = suite("clinc150", "train")
    pool = sample(pool if rows > 100 * classes else pool.only(pool.classes[:classes]), rows)
    texts = [" ".join([text] * repeats) for text in pool.texts]
    labels = [pool.classes[class_id % classes] for class_id in pool.class_ids]
    unlabelled = [" ".join([text] * repeats) for text in suite("clinc150", "val").texts[:rows]]
    return _fit({"allow_none": True}, texts, labels, unlabelled=unlabelled)


def several_labels(labels: int = 1) -> dict[str, Any]:
    """NLU++. Each label is split at random into so many."""
    rows, rng = suite_rows("nlupp_banking", "train")[:1000], np.random.default_rng(0)
    given = [[f"{label} {rng.integers(labels)}" for label in row["labels"]] for row in rows]
    return _fit({"multi_label": True}, [row["text"] for row in rows], given)


def in_german() -> dict[str, Any]:
    rows = [row for part in ("train", "test") for row in suite_rows("sib200_deu", part)]
    return _fit({}, [row["text"] for row in rows], [row["label"] for row in rows])
