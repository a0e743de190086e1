"""A predictor's parts are dataclasses of arrays, so one piece of code saves and converts them."""

import copy
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

Part = TypeVar("Part")


def arrays_of(part: Any) -> dict[str, np.ndarray]:
    """The part's fields, but for those that are None. `type(part)(**arrays)` builds it again."""
    values = {each.name: getattr(part, each.name) for each in fields(part)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def converted(part: Part, convert: Callable[[np.ndarray], Any]) -> Part:
    """A copy with each array converted, for example to a tensor. Its fields are not checked."""
    clone = copy.copy(part)
    vars(clone).clear()  # of cached values, which belong to the old arrays
    vars(clone).update({name: convert(array) for name, array in arrays_of(part).items()})
    return clone
