"""Re-exports `Evaluation`, for compatibility with release 0.1."""

from metacl.prediction.evaluation import CONFIDENCE_BINS, Evaluation

__all__ = ["CONFIDENCE_BINS", "Evaluation"]
