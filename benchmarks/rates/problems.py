"""The problems. A config's `test` sets the size of every score."""

from dataclasses import dataclass
from typing import Any

from metacl import load_config
from metacl.training.config.components import resolve_config
from metacl.training.config.keys import Config, Rates
from metacl.training.config.loading import overlay


@dataclass(frozen=True)
class Problem:
    """A bundled config with some keys changed, and the rates at which its rivals are tried."""

    base: str
    changes: dict[str, Any]
    sgd_rates: tuple[float, ...] = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
    adamw_rates: tuple[float, ...] = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)

    def config(self, rates: dict[str, Any], seed: int) -> Config:
        """With these rates in place of the config's own. The last weights are the ones scored."""
        config = load_config(
            self.base, overlay(self.changes, {"seed": seed, "validation.every": 0})
        )
        config.rates = Rates(**rates)
        return resolve_config(config)


# The bounded policy was designed on the validation classes of these three. Its limit for long runs
# was also checked on those of PN-HATT and DBpedia.
DEVELOPMENT = {
    "PN, FewRel": Problem(
        "paper/fewrel/proto",
        {
            "steps": 800,
            "data.name": "fewrel",
            "episodes": {"shots": 2, "queries": 2, "max_queries": 25},
            "curriculum.ways": [5, 10, 15],
            "test": {"shots": 5, "episodes": 1000},
        },
    ),
    "MLMAN, FewRel": Problem(
        "paper/fewrel/mlman",
        {
            "steps": 1200,
            "data.name": "fewrel",
            "encoder": {"hidden": 100, "max_length": 32},
            "learner.hidden": 50,
            "episodes": {"shots": 2, "queries": 1},
            "curriculum.ways": 5,
            "test": {"queries": 1, "episodes": 400},
        },
    ),
    "Proto-MAML, 20 Newsgroups": Problem(
        "paper/20news/maml",
        {
            "steps": 500,
            "data.validation_classes": 4,
            "learner": {"kind": "proto-maml", "scale": 0.1},
            "episodes": {"shots": 3, "queries": 3, "max_queries": 15},
            "test": {"shots": 5, "episodes": 200},
        },
    ),
}
HELD_OUT = {
    "PN-HATT, FewRel": Problem(
        "paper/fewrel/hatt",
        {
            "steps": 500,
            "data.name": "fewrel",
            "episodes": {"shots": 5, "queries": 2, "max_queries": 25},
            "curriculum.ways": [5, 10, 15],
            "test.episodes": 1000,
        },
    ),
    "PN, DBpedia": Problem(
        "paper/dbpedia/proto",
        {
            "steps": 400,
            "data.validation_classes": 3,
            "curriculum.ways": [3, 4, 5],
            "test.episodes": 1000,
        },
    ),
    "MiniLM, FewRel": Problem(
        "fewrel/bert",
        {
            "steps": 100,
            "learner": {"kind": "proto", "distance": "cosine", "scale": 15},
            "episodes": {"shots": 1, "queries": 1},
            "test": {"shots": 1, "queries": 2, "episodes": 100},
        },
        sgd_rates=(1e-4, 3e-4, 1e-3, 3e-3, 1e-2),
        adamw_rates=(1e-5, 3e-5, 1e-4, 3e-4, 1e-3),
    ),
}
PROBLEMS = DEVELOPMENT | HELD_OUT
