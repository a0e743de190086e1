"""The place that `Evaluation` had in release 0.1."""

from metacl.prediction.evaluation import CONFIDENCE_BINS, Evaluation

__all__ = ["CONFIDENCE_BINS", "Evaluation"]
