import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metacl.augment.words import Word, join_words, split_words
from metacl.text import SpannedText


@pytest.mark.parametrize(
    ("text", "cores"),
    [
        ('("Don\'t") stop, ?!', ["Don't", "stop", ""]),
        ("Où est ma carte ?", ["Où", "est", "ma", "carte", ""]),
        ("我的SIM卡。", ["我", "的", "SIM", "卡"]),
        ("น้ำไม่มา", ["น้ำ", "ไม่", "มา"]),
        ("ບໍ່ມີເງິນ", ["ບໍ່", "ມີ", "ເງິ", "ນ"]),
        ("ខ្ញុំទៅ", ["ខ្ញុំ", "ទៅ"]),
        ("မြို့မှာ", ["မြို့", "မှာ"]),
        ("བོད་སྐད།", ["བོད", "སྐད"]),
        ("मेरा कार्ड कहाँ है?", ["मेरा", "कार्ड", "कहाँ", "है"]),
    ],
)
def test_cores_hold_every_letter_and_no_outer_punctuation(text, cores):
    assert [word.core for word in split_words(text)] == cores


def test_nested_touching_and_partial_entities_make_one_word():
    text = SpannedText("an ex-New Yorker, I am", [(6, 14), (10, 14), (14, 16)])
    words = split_words(text)
    assert [word.text for word in words] == ["an", "ex-New Yorker,", "I", "am"]
    assert join_words(words[1:3], text) == SpannedText(
        "ex-New Yorker, I", [(3, 11), (7, 11), (11, 13)]
    )


def test_spans_follow_their_own_mention_of_a_repeated_name():
    text = SpannedText("Paris or Paris", [(9, 14)])
    words = [Word(core="see"), *split_words(text)]
    assert join_words(words, text) == SpannedText("see Paris or Paris", [(13, 18)])


@settings(derandomize=True, deadline=None, database=None)
@given(content=st.text("ab \n.(卡éเก่าខ្ཀ་", min_size=1) | st.text(min_size=1), data=st.data())
def test_joining_undoes_splitting(content, data):
    start = data.draw(st.integers(0, len(content) - 1))
    end = data.draw(st.integers(start + 1, len(content)))
    for text in (content, SpannedText(content, [(start, end)])):
        if words := split_words(text):
            assert join_words(words, text) == text
