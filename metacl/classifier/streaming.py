"""The place that `predicted_rows` had in release 0.1."""

from metacl.prediction.streaming import predicted_rows

__all__ = ["predicted_rows"]
