"""What it is worth on FewRel to read a query and an example together, at a size for a CPU."""

from pathlib import Path
from typing import Any

from benchmarks.common import score_once
from metacl import Run, load_config, meta_train

RUNS, SEEDS, EPISODES = Path("runs/pairs"), range(3), 50
# The shots and the share of "none".
TESTS = [(1, 0.0), (5, 0.0), (1, 0.5), (5, 0.5)]

# The settings were chosen on the 16 training relations that both configs hold out.
SHARED = {
    "encoder.model": "sentence-transformers/all-MiniLM-L6-v2",
    "encoder.max_length": 40,
    "encoder.dropout": 0.0,
    "encoder.alike_markers": True,
    "validation.episodes": 25,
    "test.queries": 1,
}
# It embeds each text alone and, like BERT-PAIR, has no descriptions.
ALONE = {"learner.kind": "described", "learner.description_weight": 0, "learner.memory": 0}
START = {"steps": 250, "rates.initial": 2e-4}
# With few ways and little "none", more of a step's pairs are of one class.
ONWARDS = {"steps": 200, "rates.initial": 5e-5, "curriculum.ways": 3, "episodes.none_rate": 0.25}


def trained(name: str, seed: int, config: str, keys: dict[str, Any]) -> Run:
    folder = RUNS / f"{name}-{seed}"
    keys = SHARED | keys | {"seed": seed}
    return meta_train(load_config(config, keys), folder, resume=folder.exists())


def accuracies(run: Run, seed: int) -> list[list[float]]:
    """[tests, episodes]. Each seed has episodes of its own, so that the seeds cover more rows."""
    scores = [
        run.test(shots=shots, episodes=EPISODES, none_rate=rate, seed=seed) for shots, rate in TESTS
    ]
    return [[round(each, 3) for each in score.accuracies] for score in scores]


def compare(seed: int) -> dict[str, Any]:
    """Both learners go on from one start, over the same episodes."""
    start = trained("start", seed, "fewrel/none", ALONE | START)
    onwards = ONWARDS | {"init": str(start.folder)}
    return {
        name: accuracies(trained(name, seed, "fewrel/pair", keys | onwards), seed)
        for name, keys in {"alone": ALONE, "together": {}}.items()
    }


if __name__ == "__main__":
    for seed in SEEDS:
        score_once("pairs", f"seed {seed}", compare, seed)
