"""The task-level coefficient of MetaCLSLR: equations 3 to 7."""

import torch
from torch import Tensor, nn

from metacl.errors import InputError, warn
from metacl.store.migrations.training_states import upgrade_difficulty

# At each end of the range, a tenth of the tasks so far may be outliers, up to this many.
_MOST_OUTLIERS = 31
_TASKS_PER_OUTLIER = 10


class TaskDifficulty(nn.Module):
    """Gives each task a coefficient in [beta, 1 + beta]: the easier the task, the larger.

    The min-max normalisation is over all tasks seen so far in training mode, so that a harder stage
    really lowers the rate. Outliers stay out of that range, or one of them would flatten every
    later coefficient. The coefficient is 1 until two tasks differ, and for a task that has no pair
    to measure.

    Call it with a task's embeddings and labels, and pass the result to `LearnedRates.step`.

    Args:
        test_ways: C', the class count at test time. None leaves the class count out.
        gamma: how much each class beyond C' adds to a task's difficulty.
        beta: the lowest coefficient.

    Attributes:
        extremes: [2, 32] the highest eases so far, and the lowest ones negated, both descending.
        tasks: how many tasks have been measured.
    """

    extremes: Tensor
    tasks: Tensor

    def __init__(self, test_ways: int | None = None, gamma: float = 0.1, beta: float = 0.5) -> None:
        super().__init__()
        self.test_ways, self.gamma, self.beta = test_ways, gamma, beta
        self.register_buffer("extremes", torch.full((2, _MOST_OUTLIERS + 1), -torch.inf))
        self.register_buffer("tasks", torch.tensor(0))
        self.register_load_state_dict_pre_hook(upgrade_difficulty)

    def forward(self, embeddings: Tensor, labels: Tensor, ways: int | None = None) -> Tensor:
        """The coefficient for a task's embeddings [N, ...] and labels [N]."""
        labels = torch.as_tensor(labels, device=embeddings.device)
        if labels.shape != embeddings.shape[:1]:
            raise InputError(
                "a task's difficulty needs one label for each embedding, not labels of shape "
                f"{list(labels.shape)} for embeddings of shape {list(embeddings.shape)}"
            )
        ways = ways or len(labels.unique())
        if len(labels) <= ways:
            warn(
                "a task with one example a class has no distance within a class, so its "
                "coefficient is 1; give TaskDifficulty the queries' embeddings too"
            )
        return self.coefficient(self.ease(embeddings, labels, ways))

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
        points = embeddings.detach().float().reshape(len(labels), -1)
        points = points - points.mean(0)  # keeps the subtraction below accurate
        products = points @ points.T
        norms = products.diagonal()
        distances = (norms[:, None] + norms).sub_(products, alpha=2).relu_().sqrt_()
        same = (labels[:, None] == labels).float()
        pairs, within = same.sum(), torch.dot(distances.flatten(), same.flatten())
        between = (distances.sum() - within) / (same.numel() - pairs)
        return between * (pairs - len(labels)) / (self.class_factor(ways) * within)

    def coefficient(self, ease: Tensor) -> Tensor:
        """Equation 7. It has no branch on a tensor's value, so it needs no device sync."""
        extremes, tasks = self.extremes.to(ease), self.tasks.to(ease.device)
        if self.training:
            self.extremes, self.tasks = extremes, tasks = with_ease(ease, extremes, tasks)
        return scaled_ease(ease, extremes, tasks, self.beta)


def with_ease(ease: Tensor, extremes: Tensor, tasks: Tensor) -> tuple[Tensor, Tensor]:
    """A `TaskDifficulty`'s state after one more task, which counts only if its ease is finite."""
    new = torch.stack([ease, -ease]).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
    extremes = torch.cat([extremes, new[:, None]], 1).topk(_MOST_OUTLIERS + 1).values
    return extremes, tasks + ease.isfinite()


def scaled_ease(ease: Tensor, extremes: Tensor, tasks: Tensor, beta: Tensor | float) -> Tensor:
    highest, minus_lowest = _without_outliers(extremes, tasks)
    ease = ease.nan_to_num(torch.nan, torch.nan, torch.nan)
    share = (ease + minus_lowest) / (highest + minus_lowest)
    return (share.clamp(0, 1) + beta).nan_to_num(1.0)


def _without_outliers(extremes: Tensor, tasks: Tensor) -> Tensor:
    """[2] each row's largest value that lies within one width of the range of the other tasks."""
    suspects = (tasks // _TASKS_PER_OUTLIER).clamp(max=_MOST_OUTLIERS)
    usual = extremes.index_select(1, suspects[None])
    return extremes.masked_fill(extremes > usual + usual.sum(), -torch.inf).amax(1)
