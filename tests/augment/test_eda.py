from collections import Counter

import pytest

from metacl.augment import EDA
from metacl.errors import InputError

COUNTS = [(0.01, 1), (0.05, 2), (0.58, 29), (1, 50)]
FIFTY_SOFAS = " ".join(["sofa"] * 50)


def outcomes(augmenter, text, temperature):
    return {augmenter(text, temperature, seed) for seed in range(100)}


def test_replacement_keeps_punctuation_and_stop_words(wordnet):
    assert outcomes(EDA("replace"), "It is in a (sofa)!", 1) == {
        "It is in a (couch)!",
        "It is in a (lounge)!",
    }


def test_insertion_puts_a_synonym_anywhere(wordnet):
    assert outcomes(EDA("insert"), "my sofa", 0.1) == {
        pattern.format(synonym)
        for pattern in ("{} my sofa", "my {} sofa", "my sofa {}")
        for synonym in ("couch", "lounge")
    }


@pytest.mark.parametrize("operation", ["replace", "insert"])
@pytest.mark.parametrize(("temperature", "count"), COUNTS)
def test_the_temperature_sets_the_number_of_edits(wordnet, operation, temperature, count):
    words = EDA(operation)(FIFTY_SOFAS, temperature, 0).split()
    assert len(words) - words.count("sofa") == count


def test_a_swap_leaves_the_punctuation_in_place():
    assert outcomes(EDA("swap"), "a, b c?", 0.1) == {"b, a c?", "c, b a?", "a, c b?"}


@pytest.mark.parametrize("text", ["Où est ma carte ?", "我的卡在哪里"])
def test_swaps_lose_no_letters(text):
    results = outcomes(EDA("swap"), text, 0.5)
    assert len(results) > 1
    assert all(sorted(result) == sorted(text) for result in results)


def test_the_four_operations_are_equally_likely(wordnet):
    eda = EDA()
    operation_of = {"sofa my": "swap", "my couch": "replace", "my lounge": "replace"}
    results = [eda("my sofa", 0.99, seed) for seed in range(800)]
    counts = Counter(operation_of.get(result, len(result.split())) for result in results)
    assert all(160 < counts[outcome] < 240 for outcome in ("swap", "replace", 1, 3))


@pytest.mark.parametrize(("operations", "message"), [(["swop"], "'swap'"), ([], "at least one")])
def test_bad_operations_are_refused(operations, message):
    with pytest.raises(InputError, match=message):
        EDA(operations)
