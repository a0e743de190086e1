"""Learning rates: fixed ones, a coefficient for each task, and learned ones for each layer."""

from metacl.rates.difficulty import TaskDifficulty
from metacl.rates.fixed import FixedRates
from metacl.rates.learned import LearnedRates

__all__ = ["FixedRates", "LearnedRates", "TaskDifficulty"]
