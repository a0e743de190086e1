"""Each bundled learner config to its end: accuracy on unseen classes before and after training."""

import tempfile
from pathlib import Path
from typing import Any

import metacl
from benchmarks.common import measure, timed

CONFIGS = [
    *(f"fewrel/{learner}" for learner in ("proto", "hatt", "mlman", "bert")),
    *(
        f"{data}/{learner}"
        for data in ("20news", "dbpedia")
        for learner in ("proto", "maml", "bert")
    ),
]


def before_and_after(name: str) -> dict[str, Any]:
    train, config = metacl.meta_train, metacl.load_config(name)
    with tempfile.TemporaryDirectory() as folder:
        trained, seconds = timed(lambda: train(config, Path(folder, "after")))
        untrained = train(metacl.load_config(name, {"steps": 0}), Path(folder, "before"))
        scores = {"before": untrained.test(), "after": trained.test()}
        if name == "fewrel/proto":
            scores["after, 1-shot"] = trained.test(shots=1)
    return {
        "test": f"{config.test.ways}-way {config.test_shots}-shot",
        "episodes": config.test.episodes,
        "seconds": round(seconds),
    } | {when: [round(s.accuracy, 4), round(s.ci95, 4)] for when, s in scores.items()}


if __name__ == "__main__":
    for name in CONFIGS:
        measure("learners", name, before_and_after, name)
