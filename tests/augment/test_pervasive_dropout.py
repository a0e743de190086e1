import pytest

from metacl.augment import PervasiveDropout
from metacl.text import SpannedText


def test_words_drop_at_the_temperature_and_keep_their_order():
    result = PervasiveDropout()(" ".join(map(str, range(2000))), 0.3, 0)
    numbers = [int(word) for word in result.split()]
    assert numbers == sorted(numbers)
    assert len(numbers) == pytest.approx(1400, abs=60)


def test_the_last_word_left_is_not_punctuation():
    results = {PervasiveDropout()("Où est ?", 1, seed) for seed in range(30)}
    assert results == {"Où", "est"}


def test_a_script_with_no_spaces_loses_some_syllables_and_gains_no_spaces():
    result = PervasiveDropout()("น้ำไม่มา" * 100, 0.3, 0)
    assert sum(map(result.count, ["น้ำ", "ไม่", "มา"])) == pytest.approx(210, abs=25)
    assert " " not in result


def test_only_entities_outlast_the_top_temperature():
    text = SpannedText("so Ada Lovelace lived in London then", [(25, 31), (3, 15)])
    assert PervasiveDropout()(text, 1, 0) == SpannedText("Ada Lovelace London", [(13, 19), (0, 12)])
