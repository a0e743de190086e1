"""Re-exports the classifier's commands, for compatibility with release 0.1."""

from metacl.cli.deploy import export
from metacl.cli.edit import add
from metacl.cli.evaluate import evaluate
from metacl.cli.fit import fit
from metacl.cli.predict import predict

__all__ = ["add", "evaluate", "export", "fit", "predict"]
