"""Not labelled, none of these and a set of labels stay three different values."""

import numpy as np
import pytest

from metacl.labels import NONE_OF_THESE, NOT_LABELLED, label_space_for
from metacl.labels.values import as_labels

GIVEN = [None, float("nan"), "", "None of these", "b", "Other"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [NOT_LABELLED] * 3 + [("None of these",), ("b",), ("Other",)]),
        ({"allow_none": True}, [(), NOT_LABELLED, NOT_LABELLED, (), ("b",), ("Other",)]),
        ({"none_label": "other"}, [(), NOT_LABELLED, NOT_LABELLED, (), ("b",), ()]),
        ({"multi_label": True}, [NOT_LABELLED] * 3 + [(), ("b",), ("Other",)]),
    ],
)
def test_what_each_value_means(options, expected):
    assert as_labels(label_space_for(**options), GIVEN) == expected


def test_an_abstention_is_not_none_of_these():
    space = label_space_for("ab", allow_none=True)
    probabilities = np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7], [0.3, 0.3, 0.4]])
    assert space.decide(probabilities, 0.5) == [("a",), NONE_OF_THESE, NOT_LABELLED]
