"""Few-shot text classification and meta-learning.

The names below load on first use, so that importing metacl loads no model library.
"""

import importlib
from typing import TYPE_CHECKING, Any

from metacl.version import __version__ as __version__

if TYPE_CHECKING:
    from metacl.classifier import FewShotClassifier
    from metacl.errors import InputError
    from metacl.learners import Learner, Outcome
    from metacl.prediction import Predictor
    from metacl.prediction.heads import register_head
    from metacl.rates import InnerRates, LearnedRates, TaskDifficulty
    from metacl.training.config.loading import load_config
    from metacl.training.meta_train import meta_train
    from metacl.training.runs.run import Run

__all__ = [
    "FewShotClassifier",
    "InnerRates",
    "InputError",
    "LearnedRates",
    "Learner",
    "Outcome",
    "Predictor",
    "Run",
    "TaskDifficulty",
    "load_config",
    "meta_train",
    "register_head",
]

_HOMES = {
    "FewShotClassifier": "classifier",
    "InnerRates": "rates",
    "InputError": "errors",
    "LearnedRates": "rates",
    "Learner": "learners",
    "Outcome": "learners",
    "Predictor": "prediction",
    "Run": "training.runs.run",
    "TaskDifficulty": "rates",
    "load_config": "training.config.loading",
    "meta_train": "training.meta_train",
    "register_head": "prediction.heads",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metacl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"metacl.{_HOMES[name]}"), name)
