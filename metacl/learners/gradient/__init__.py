"""Learners that adapt their weights to each task by gradient descent."""

from collections.abc import Mapping
from typing import Any


def takes_second_derivatives(section: Mapping[str, Any]) -> bool:
    """Whether the learner of this config section differentiates its encoder twice."""
    if section["kind"] not in ("maml", "proto-maml", "l2l") or section.get("wraps") == "bert":
        return False
    return not (section.get("first_order") or section.get("head_only"))
