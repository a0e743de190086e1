"""A classifier for a user's own classes, from a few examples of each."""

from metacl.classifier.estimator import FewShotClassifier
from metacl.classifier.heads.embedded_task import EmbeddedTask, FittedHead

__all__ = ["EmbeddedTask", "FewShotClassifier", "FittedHead"]
