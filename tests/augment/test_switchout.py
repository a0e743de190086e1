from collections import Counter

import pytest

from metacl.augment import SwitchOut
from metacl.errors import InputError


def test_punctuation_and_spacing_stay():
    assert SwitchOut(["x"])("Well,  (who) is it ?", 1, 0) == "x,  (x) x x ?"


def test_draws_are_uniform_over_distinct_words():
    result = SwitchOut(["b", "c", "b", " "])("a " * 2000, 0.4, 0)
    assert Counter(result.split()) == pytest.approx({"a": 1200, "b": 400, "c": 400}, abs=60)


@pytest.mark.parametrize("vocabulary", [[], ["", " "], "words"])
def test_a_vocabulary_without_words_is_refused(vocabulary):
    with pytest.raises(InputError, match="vocabulary"):
        SwitchOut(vocabulary)
