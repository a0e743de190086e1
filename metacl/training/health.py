"""Noticing that training has gone wrong, although every number is finite."""

from collections.abc import Sequence
from statistics import fmean

from torch import Tensor, nn

from metacl.encoders.base import evaluating
from metacl.episodes import Batch
from metacl.errors import InputError, warn
from metacl.learners.autograd import with_gradients_if_needed
from metacl.learners.contract import none_problem

_COLLAPSED_SPREAD = 1e-3
_CHECKS_WITHOUT_DROPOUT = 4
# Random guessing has a loss of about 2 a query. An untrained encoder with squared distances reaches
# about 100.
_EXTREME_LOSS_PER_QUERY = 1000


class HealthCheck:
    """Warns once of each fault. It changes nothing in the learner."""

    def __init__(self, learner: nn.Module, steps: int) -> None:
        self.learner, self.steps = learner, steps
        self._takes_none = self._has_collapsed = self._warned_of_loss = False
        self._checks_done = 0

    def before_window(self, tasks: Sequence[Batch]) -> None:
        with_none = [task for task in tasks if task.known < len(task.texts)]
        if with_none and not self._takes_none:
            if problem := none_problem(self.learner, with_none[0]):
                raise InputError(f"with episodes.none_rate, a learner must {problem}")
            self._takes_none = True

    def after_window(
        self, step: int, tasks: Sequence[Batch], loss: float, embeddings: Tensor
    ) -> None:
        """`loss` is the window's mean, and `embeddings` are those of its last task."""
        per_query = loss / fmean(len(task.targets) for task in tasks)
        if per_query > _EXTREME_LOSS_PER_QUERY and not self._warned_of_loss:
            self._warned_of_loss = True
            warn(
                f"the loss is {per_query:.2g} a query at step {step}, far above guessing; lower "
                "the rates, or learner.inner_rate or learner.scale"
            )
        if self._has_collapsed:
            return
        # Dropout noise hides collapsed embeddings, so a few times in a run, check without dropout.
        if (due := _CHECKS_WITHOUT_DROPOUT * step // self.steps) > self._checks_done:
            self._checks_done = due
            with evaluating(self.learner):
                embeddings = with_gradients_if_needed(self.learner)(tasks[-1]).embeddings
        points = embeddings.detach()
        if (points - points.mean(0)).norm() <= _COLLAPSED_SPREAD * points.norm():
            self._has_collapsed = True
            warn(
                f"the embeddings have collapsed to one point by step {step}; lower the rates "
                "or, with triplets, mine semi-hard negatives instead of the hardest"
            )
