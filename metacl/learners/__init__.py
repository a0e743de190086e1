"""The Learner contract, and one file for each method."""

from metacl.learners.bank import PrototypeBank
from metacl.learners.base import Learner, MetricLearner, Outcome, layer_groups
from metacl.learners.bert import FineTuner
from metacl.learners.contract import check_learner
from metacl.learners.described import DescribedPrototypes
from metacl.learners.gated import GatedBlend
from metacl.learners.hatt import HybridAttention
from metacl.learners.l2l import L2LGradient, L2LPrototypical
from metacl.learners.leave_one_out import LeaveOneOutRidge
from metacl.learners.maml import MAML
from metacl.learners.mlman import MLMAN
from metacl.learners.proto import Prototypical
from metacl.learners.ridge import RidgeRegression
from metacl.learners.softmax import SoftmaxNetwork
from metacl.learners.triplet import TripletNetwork

LEARNERS: dict[str, type[Learner]] = {
    "proto": Prototypical,
    "described": DescribedPrototypes,
    "ridge": RidgeRegression,
    "leave-one-out": LeaveOneOutRidge,
    "gated": GatedBlend,
    "hatt": HybridAttention,
    "mlman": MLMAN,
    "maml": MAML,
    "bert": FineTuner,
    "triplet": TripletNetwork,
    "cross-entropy": SoftmaxNetwork,
    "l2l": L2LGradient,
    "l2l-proto": L2LPrototypical,
}

__all__ = [
    "LEARNERS",
    "MAML",
    "MLMAN",
    "DescribedPrototypes",
    "FineTuner",
    "GatedBlend",
    "HybridAttention",
    "L2LGradient",
    "L2LPrototypical",
    "Learner",
    "LeaveOneOutRidge",
    "MetricLearner",
    "Outcome",
    "PrototypeBank",
    "Prototypical",
    "RidgeRegression",
    "SoftmaxNetwork",
    "TripletNetwork",
    "check_learner",
    "layer_groups",
]
