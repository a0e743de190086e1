"""The task-level coefficient of MetaCLSLR: equations 3 to 7."""

from typing import Any

import torch
from torch import Tensor

from metacl.errors import InputError


class TaskDifficulty:
    """Gives each task a coefficient in [beta, 1 + beta]: the easier the task, the larger.

    The min-max normalisation is over all tasks seen so far, so that a harder stage really lowers
    the rate. The coefficient is 1 until two tasks differ, and for a task that has no pair to
    measure.

    Args:
        test_ways: C', the class count at test time. None leaves the class count out.
    """

    def __init__(self, test_ways: int | None = None, gamma: float = 0.1, beta: float = 0.5) -> None:
        self.test_ways, self.gamma, self.beta = test_ways, gamma, beta
        self.lowest = self.highest = torch.tensor(torch.nan)

    def __call__(self, embeddings: Tensor, labels: Tensor, ways: int | None = None) -> Tensor:
        """The coefficient for a task's embeddings [N, D] and labels [N]."""
        return self.coefficient(self.ease(embeddings, labels, ways or len(labels.unique())))

    def class_factor(self, ways: int, name: str = "a task") -> float:
        """Equation 3."""
        factor = 1 + self.gamma * (ways - (self.test_ways or ways))
        if factor < 1e-9:
            raise InputError(
                f"{name} has {ways} ways against {self.test_ways} at test time, so its difficulty "
                f"1 + gamma * (C - C') is {factor:.2g}; it must be above 0, so lower gamma"
            )
        return factor

    def ease(self, embeddings: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Equations 4 to 6: the mean distance between classes over that within them."""
        points = embeddings.detach().float()
        points = points - points.mean(0)  # keeps the subtraction below accurate
        products = points @ points.T
        norms = products.diagonal()
        distances = (norms[:, None] + norms).sub_(products, alpha=2).clamp_(min=0).sqrt_()
        same = (labels[:, None] == labels).float()
        pairs, within = same.sum(), torch.dot(distances.flatten(), same.flatten())
        between = (distances.sum() - within) / (same.numel() - pairs)
        return between * (pairs - len(labels)) / (self.class_factor(ways) * within)

    def coefficient(self, ease: Tensor) -> Tensor:
        """Equation 7. It has no branch on a tensor's value, so it needs no device sync."""
        ease = ease.nan_to_num(torch.nan, torch.nan, torch.nan)
        self.lowest = torch.fmin(self.lowest.to(ease), ease)
        self.highest = torch.fmax(self.highest.to(ease), ease)
        return ((ease - self.lowest) / (self.highest - self.lowest) + self.beta).nan_to_num(1.0)

    def state_dict(self) -> dict[str, Any]:
        return {"lowest": self.lowest, "highest": self.highest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.lowest, self.highest = state["lowest"], state["highest"]
