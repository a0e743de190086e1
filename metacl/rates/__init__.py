"""Learning rates: fixed ones, a coefficient for each task, and learned ones for each layer.

An optimiser updates the weights in windows, which are runs of a few consecutive steps. A policy
proposes each window's rates, and a guard undoes a window that diverged.
"""

from metacl.rates.difficulty import TaskDifficulty
from metacl.rates.inner.inner_rates import InnerRates
from metacl.rates.learned import LearnedRates
from metacl.rates.windowed import FixedRates, WindowedOptimizer

__all__ = ["FixedRates", "InnerRates", "LearnedRates", "TaskDifficulty", "WindowedOptimizer"]
