"""MAML (Finn et al., 2017)."""

from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from metacl.episodes import Episode
from metacl.learners.gradient.inner_loop import AdaptingLearner, RatesName
from metacl.learners.gradient.objectives import LinearHeadObjective, Objective, zero_head


class MAML(AdaptingLearner):
    """Adapts the encoder and a linear head to the support, then classifies the queries.

    The head starts at zero in each episode, because the classes change in number and in order.
    So the first step moves only the head.

    Args:
        inner_rate: the rate of the inner steps, on the support's mean cross-entropy. Learned rates
            start from it.
        inner_steps: how many inner steps.
        first_order: treat the inner gradients as constants.
        head_only: adapt only the head.
        scale: multiplies the logits.
        inner_rates: `fixed`; `learned`, for each layer, step and task; or `paper`, which learns
            them from MetaCLSLR's own input, the last rates.
    """

    make_head = staticmethod(zero_head)

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 0.1,
        inner_steps: PositiveInt = 5,
        first_order: bool = False,
        head_only: bool = False,
        scale: PositiveFloat = 1.0,
        inner_rates: RatesName = "fixed",
    ) -> None:
        super().__init__(encoder, inner_rate, inner_steps, first_order)
        self.head_only, self.scale = head_only, scale
        self.use_rates(inner_rates, None if head_only else encoder)

    def objective(self, episode: Episode, second_order: bool) -> Objective:
        adapts: Literal["none", "used"] = "none" if self.head_only else "used"
        return LinearHeadObjective(
            self.encoder, episode, self.make_head, self.scale, adapts, second_order
        )
