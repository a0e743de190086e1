"""Re-exports `predicted_rows`, for compatibility with release 0.1."""

from metacl.prediction.streaming import predicted_rows

__all__ = ["predicted_rows"]
