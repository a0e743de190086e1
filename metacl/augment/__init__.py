"""Text augmentation.

Every technique is called as `augmenter(text, temperature, seed)`. The augmentation temperature,
from 0 to 1, sets how much the text is changed.
"""

from metacl.augment.eda import EDA
from metacl.augment.pervasive_dropout import PervasiveDropout
from metacl.augment.round_trip import RoundTrip
from metacl.augment.substitution import WordNetSubstitution
from metacl.augment.switchout import SwitchOut
from metacl.augment.technique import Augmenter

TECHNIQUES: dict[str, type] = {
    "eda": EDA,
    "wordnet": WordNetSubstitution,
    "dropout": PervasiveDropout,
    "switchout": SwitchOut,
    "round-trip": RoundTrip,
}

__all__ = [
    "EDA",
    "TECHNIQUES",
    "Augmenter",
    "PervasiveDropout",
    "RoundTrip",
    "SwitchOut",
    "WordNetSubstitution",
]
