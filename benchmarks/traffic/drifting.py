"""`drift` on BANKING77, with an `instant` model that has never seen five of the classes."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.general.frozen import CachedFit
from benchmarks.general.sets import sample, suite
from benchmarks.traffic.models import Remembering
from metacl import FewShotClassifier
from metacl.labelling import new_topics
from metacl.traffic import calibrate, drift

MODELS, QUIET_DRAWS, NEW_CLASSES = 5, 30, 5
CALIBRATION_ROWS, TRAINING_SPLIT_ROWS = 1000, 3000
# The rows of a week's traffic, and the share of them that are of the new classes.
WEEKS = ((3000, 0.1), (300, 0.1))


def alarms() -> dict[str, Any]:
    """The alarms on unchanged traffic, and what each model finds in each kind of week."""
    shots = suite("banking77", "train_5")
    more = sample(suite("banking77", "train"), TRAINING_SPLIT_ROWS)
    trained = set(shots.texts)
    rows = [*suite("banking77", "test"), *more]
    label_of = {text: label for text, label in rows if text not in trained}
    texts, labels = (np.array(list(each), dtype=object) for each in (label_of, label_of.values()))
    vectors = dict(zip(texts, CachedFit().embed(list(texts)), strict=True))

    quiet, weeks = [], {f"{rows} {share}": [] for rows, share in WEEKS}
    for seed in range(MODELS):
        rng = np.random.default_rng(seed)
        new = rng.choice(sorted(shots.classes), NEW_CLASSES, replace=False).tolist()
        known = shots.only(label for label in shots.classes if label not in new)
        model = FewShotClassifier(preset="instant").fit(known.texts, known.labels).predictor_
        model = replace(model, embedder=Remembering(model.embedder, vectors))
        is_new = np.isin(labels, new)
        for _ in range(QUIET_DRAWS):
            first, later = np.split(rng.permutation(np.flatnonzero(~is_new)), [CALIBRATION_ROWS])
            calibrated = calibrate(model, texts[first], labels[first], precision=0)
            quiet.append(drift(calibrated, texts[later[:1000]]).drifted)
        for rows, share in WEEKS:
            added = rng.permutation(texts[is_new])[: round(share * rows)]
            week = [*texts[later[: rows - len(added)]], *added]
            drifted = drift(calibrated, week).drifted
            topics = new_topics(calibrated, week) if drifted else []
            leaders = [Counter(map(label_of.get, t.typical)).most_common(1)[0][0] for t in topics]
            found = {"drifted": drifted, "topics": len(topics), "new": len({*leaders} & {*new})}
            weeks[f"{rows} {share}"].append(found)
    return {"quiet draws": len(quiet), "false alarms": sum(quiet), "weeks": weeks}
