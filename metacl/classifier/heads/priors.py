"""How strongly the training rows' class shares are to move a head's answers.

A head weighs its classes equally, but it knows a large class better and so favours it already. With
the whole of each log share added to its logits, the shares would count twice.
"""

import numpy as np

USUAL_STRENGTH = 0.5
# Fine-tuning sees more of the large classes, and so teaches about this much of the shares. Held-out
# rows cannot show that, since it saw them too. This was chosen on the development sets.
STRENGTH_OF_TUNING = 0.5
_STRENGTHS = np.linspace(-0.5, 1, 61)


def matching_strength(
    logits: np.ndarray, class_ids: np.ndarray, weights: np.ndarray, log_shares: np.ndarray
) -> float:
    """The factor on `log_shares` [C] at which large classes are predicted as often as they occur.

    Of several such factors, it is the nearest to the usual one.

    Args:
        logits: [N, C] of held-out rows, with their `class_ids` [N] and `weights` [N].
    """

    def excess(strength: float) -> float:
        predicted = (logits + strength * log_shares).argmax(1)
        return weights @ (log_shares[predicted] - log_shares[class_ids])

    errors = np.abs([excess(strength) for strength in _STRENGTHS])
    best = _STRENGTHS[np.isclose(errors, errors.min())]
    return float(np.clip(USUAL_STRENGTH, best.min(), best.max()))
