"""The Learner contract, and one file for each method."""

from metacl.learners.blend.gated import GatedBlend
from metacl.learners.blend.leave_one_out import LeaveOneOutRidge
from metacl.learners.blend.taught import TaughtRidge
from metacl.learners.contract import check_learner
from metacl.learners.cross_entropy import SoftmaxNetwork
from metacl.learners.gradient.anil import ANIL
from metacl.learners.gradient.bert import FineTuner
from metacl.learners.gradient.l2l import L2LGradient, L2LPrototypical
from metacl.learners.gradient.maml import MAML
from metacl.learners.gradient.proto_maml import ProtoMAML
from metacl.learners.gradient.reptile import Reptile
from metacl.learners.learner import Learner, MetricLearner, Outcome
from metacl.learners.metric.described import DescribedPrototypes
from metacl.learners.metric.hatt import HybridAttention
from metacl.learners.metric.induction import InductionNetwork
from metacl.learners.metric.logistic import LogisticRegression
from metacl.learners.metric.mlman import MLMAN
from metacl.learners.metric.pair import PairMatcher
from metacl.learners.metric.proto import Prototypical
from metacl.learners.metric.ridge import RidgeRegression
from metacl.learners.metric.soft_kmeans import SoftKMeans
from metacl.learners.metric.triplet import TripletNetwork

LEARNERS: dict[str, type[Learner]] = {
    "proto": Prototypical,
    "described": DescribedPrototypes,
    "ridge": RidgeRegression,
    "leave-one-out": LeaveOneOutRidge,
    "taught": TaughtRidge,
    "gated": GatedBlend,
    "hatt": HybridAttention,
    "mlman": MLMAN,
    "pair": PairMatcher,
    "induction": InductionNetwork,
    "soft-kmeans": SoftKMeans,
    "logistic": LogisticRegression,
    "maml": MAML,
    "proto-maml": ProtoMAML,
    "anil": ANIL,
    "reptile": Reptile,
    "bert": FineTuner,
    "triplet": TripletNetwork,
    "cross-entropy": SoftmaxNetwork,
    "l2l": L2LGradient,
    "l2l-proto": L2LPrototypical,
}

__all__ = [
    "ANIL",
    "LEARNERS",
    "MAML",
    "MLMAN",
    "DescribedPrototypes",
    "FineTuner",
    "GatedBlend",
    "HybridAttention",
    "InductionNetwork",
    "L2LGradient",
    "L2LPrototypical",
    "Learner",
    "LeaveOneOutRidge",
    "LogisticRegression",
    "MetricLearner",
    "Outcome",
    "PairMatcher",
    "ProtoMAML",
    "Prototypical",
    "Reptile",
    "RidgeRegression",
    "SoftKMeans",
    "SoftmaxNetwork",
    "TaughtRidge",
    "TripletNetwork",
    "check_learner",
]
