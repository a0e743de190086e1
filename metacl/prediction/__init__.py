"""Prediction in NumPy. Training makes a `Predictor`; everything else only uses one."""

from metacl.prediction.calibrators import CALIBRATORS, Calibrator, Sigmoid, Temperature
from metacl.prediction.evaluation import Evaluation
from metacl.prediction.examples import Examples, HeldOutPrediction
from metacl.prediction.heads import HEADS, BlendHead, Head, LinearHead, PrototypeHead
from metacl.prediction.labels import LabelSpace
from metacl.prediction.prediction import Prediction
from metacl.prediction.predictor import Predictor
from metacl.reading import Embedded, Embedder

__all__ = [
    "CALIBRATORS",
    "HEADS",
    "BlendHead",
    "Calibrator",
    "Embedded",
    "Embedder",
    "Evaluation",
    "Examples",
    "Head",
    "HeldOutPrediction",
    "LabelSpace",
    "LinearHead",
    "Prediction",
    "Predictor",
    "PrototypeHead",
    "Sigmoid",
    "Temperature",
]
