from collections import Counter

import pytest

from metacl.augment import WordNetSubstitution


def test_earlier_synonyms_are_likelier(wordnet):
    result = WordNetSubstitution()("the Sofa, " * 3000, 0.6, 0)
    assert Counter(result.split()) == pytest.approx(
        {"the": 3000, "Sofa,": 1200, "Couch,": 1200, "Lounge,": 600}, abs=80
    )
