"""Setting up the default head for an encoder that was fine-tuned on the examples.

Fine-tuning pulls each example to its class's prototype, so the tuned columns of an embedding tell
the examples apart perfectly, whatever they are worth on new texts. A regression would trust them
alone, and learn nothing from the frozen encoders.
"""

from dataclasses import replace

import torch

from metacl.learners.blend.blend import Blend

FROZEN_SCORE_FACTORS = (0.35, 2.47, 2.06)
"""Multiply the gate's weights of the regression, the prototypes and the nearest examples.

`python -m benchmarks.tuning` learns them across the validation tasks.
"""
_MOST_REGRESSION_ON_TUNED = 0.35
# Among many classes with few examples of each, a regression on the frozen columns adds nothing.
_SHOTS_PER_WAY_FOR_FROZEN = 2


def after_tuning(blend: Blend, tuned_columns: int) -> Blend:
    """The gate's blend, changed for embeddings whose first columns come from a tuned encoder."""
    has_enough_shots = blend.support.shots >= _SHOTS_PER_WAY_FOR_FROZEN * blend.support.ways
    if tuned_columns == len(blend.column_scales) or not has_enough_shots:
        return favouring_prototypes(blend)
    blend = regressing_on_frozen(blend, tuned_columns)
    return replace(blend, score_weights=blend.score_weights * torch.tensor(FROZEN_SCORE_FACTORS))


def regressing_on_frozen(blend: Blend, tuned_columns: int) -> Blend:
    """Hide the tuned columns from the regression, so that it gives a second opinion.

    The other columns grow to the size of the whole, which the gate chose the penalty for.
    """
    squares = blend.features[: blend.support.count].detach().square().sum(0) + 1e-12
    is_frozen = torch.arange(len(squares)) >= tuned_columns
    return replace(
        blend, regression_scales=is_frozen * (squares.sum() / squares[is_frozen].sum()).sqrt()
    )


def favouring_prototypes(blend: Blend) -> Blend:
    """Move weight from the regression to the prototypes, which fine-tuning pulls texts towards.

    The regression keeps least where there are many classes and few examples of each.
    """
    kept = min(_MOST_REGRESSION_ON_TUNED, (blend.support.shots + 1) / blend.support.ways)
    moved = blend.score_weights[0] * (1 - kept)
    # The prototypes' cosines spread about twice as widely as the regression's outputs.
    return replace(blend, score_weights=blend.score_weights + moved * torch.tensor([-1, 0.5, 0]))
