"""Training several small runs as one, for a GPU, on which launching kernels is their main cost."""

from metacl.training.together.cohort import cohort_key, train_together, why_alone

__all__ = ["cohort_key", "train_together", "why_alone"]
