"""Scoring a learner: on C-way K-shot episodes, or on test rows of its training classes."""

from metacl.training.scoring.on_episodes import TEST_SEED, EpisodeTest
from metacl.training.scoring.on_rows import RowTest
from metacl.training.scoring.scores import Score

__all__ = ["TEST_SEED", "EpisodeTest", "RowTest", "Score"]
