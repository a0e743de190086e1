"""The place that the practitioner's commands had in release 0.1."""

from metacl.cli.deploy import export
from metacl.cli.fit import add, fit
from metacl.cli.predict import evaluate, predict

__all__ = ["add", "evaluate", "export", "fit", "predict"]
