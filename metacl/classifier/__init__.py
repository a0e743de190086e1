"""A classifier for a user's own classes, from a few examples of each."""

from metacl.classifier.estimator import FewShotClassifier
from metacl.prediction import Evaluation

__all__ = ["Evaluation", "FewShotClassifier"]
