"""ANIL: almost no inner loop (Raghu et al., 2020)."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt

from metacl.learners.gradient.inner_loop import RatesName
from metacl.learners.gradient.maml import MAML


class ANIL(MAML):
    """MAML that adapts only its linear head, so each text is embedded once.

    Args:
        inner_rate: the rate of the inner steps. Learned rates start from it.
        inner_steps: how many inner steps.
        scale: multiplies the logits.
        inner_rates: `fixed`, `learned` or `paper`, as for `maml`.
    """

    def __init__(
        self,
        encoder: Any,
        inner_rate: PositiveFloat = 0.1,
        inner_steps: PositiveInt = 5,
        scale: PositiveFloat = 1.0,
        inner_rates: RatesName = "fixed",
    ) -> None:
        super().__init__(
            encoder, inner_rate, inner_steps, head_only=True, scale=scale, inner_rates=inner_rates
        )
