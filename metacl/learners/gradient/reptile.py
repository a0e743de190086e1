"""Reptile (Nichol et al., 2018)."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt

from metacl.episodes import Episode
from metacl.learners.gradient.maml import MAML
from metacl.learners.learner import Outcome


class Reptile(MAML):
    """Trains a copy on each task by plain SGD, and moves the encoder towards that copy.

    In training, the copy takes its steps on the support and a last one on the queries. The loss
    has the queries' usual value, and as its gradient the sum of all those steps' gradients. The
    head starts at zero, as MAML's does.

    Args:
        inner_rate: the rate of the inner steps.
        inner_steps: how many steps on the support.
        scale: multiplies the logits.
    """

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 0.1,
        inner_steps: PositiveInt = 5,
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder, inner_rate, inner_steps, first_order=True, scale=scale)

    def forward(self, episode: Episode) -> Outcome:
        objective, adapted = self.adapt(episode)
        # The first-order loss supplies the step on the queries. It is a sum over them, so the
        # support's steps are counted as many times.
        outcome = objective.outcome(adapted)
        pairs = zip(objective.start[:-2], adapted[:-2], strict=True)
        pull = sum(
            ((start - end).detach() * (start - start.detach())).sum() for start, end in pairs
        )
        return outcome._replace(loss=outcome.loss + len(episode.queries) / self.inner_rate * pull)
