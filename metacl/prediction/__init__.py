"""Prediction in NumPy. Training makes a `Predictor`; everything else only uses one."""

from metacl.prediction.answers import Prediction
from metacl.prediction.calibration import Calibration
from metacl.prediction.evaluation import Evaluation
from metacl.prediction.examples import Examples, HeldOutPrediction
from metacl.prediction.predictor import Predictor

__all__ = ["Calibration", "Evaluation", "Examples", "HeldOutPrediction", "Prediction", "Predictor"]
