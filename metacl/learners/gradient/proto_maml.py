"""Proto-MAML (Triantafillou et al., 2020)."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt

from metacl.learners.gradient.inner_loop import RatesName
from metacl.learners.gradient.maml import MAML
from metacl.learners.gradient.objectives import prototype_head


class ProtoMAML(MAML):
    """MAML whose head starts from the support's prototypes, so that it is PN before it adapts.

    Args:
        inner_rate: the rate of the inner steps. Learned rates start from it.
        inner_steps: how many inner steps.
        first_order: treat the inner gradients as constants.
        head_only: adapt only the head.
        scale: multiplies the logits.
        inner_rates: `fixed`, `learned` or `paper`, as for `maml`.
    """

    make_head = staticmethod(prototype_head)

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 0.01,
        inner_steps: PositiveInt = 1,
        first_order: bool = False,
        head_only: bool = False,
        scale: PositiveFloat = 1.0,
        inner_rates: RatesName = "fixed",
    ) -> None:
        super().__init__(
            encoder, inner_rate, inner_steps, first_order, head_only, scale, inner_rates
        )
