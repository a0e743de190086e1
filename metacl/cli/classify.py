"""The place that the practitioner's commands had in release 0.1."""

from metacl.cli.deploy import export
from metacl.cli.edit import add
from metacl.cli.evaluate import evaluate
from metacl.cli.fit import fit
from metacl.cli.predict import predict

__all__ = ["add", "evaluate", "export", "fit", "predict"]
