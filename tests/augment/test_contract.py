"""What holds for every word-level technique."""

import os
import pickle
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metacl.augment import TECHNIQUES, PervasiveDropout
from metacl.errors import InputError
from metacl.text import SpannedText

SENTENCE = "The doctor quickly sold my old sofa, and bought a small car."
CASES = {
    "eda": ("eda", {}),
    **{name: ("eda", {"operations": [name]}) for name in ("replace", "insert", "swap", "delete")},
    "wordnet": ("wordnet", {}),
    "dropout": ("dropout", {}),
    "switchout": ("switchout", {"vocabulary": ["red", "grün", "青"]}),
}


@pytest.fixture(scope="module", params=CASES)
def augmenter(request):
    if request.param in ("eda", "replace", "insert", "wordnet"):
        request.getfixturevalue("wordnet")
    kind, arguments = CASES[request.param]
    return TECHNIQUES[kind](**arguments)


@st.composite
def spanned_texts(draw):
    pieces = st.sampled_from(["car", "Happy", "the", " ", " ", "\n", ",", "(", "卡", "é"])
    content = "".join(draw(st.lists(pieces | st.characters(), min_size=1, max_size=20)))
    ends = st.lists(st.integers(0, len(content)), min_size=2, max_size=2, unique=True)
    return SpannedText(content, draw(st.lists(ends.map(sorted), max_size=3)))


def entities(text):
    return [text[start:end] for start, end in text.spans]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(text=spanned_texts(), temperature=st.floats(0, 1), seed=st.integers())
def test_any_text_keeps_its_entities_and_some_content(augmenter, text, temperature, seed):
    result = augmenter(text, temperature, seed)
    assert entities(result) == entities(text)
    assert bool(result.strip()) == bool(text.strip())
    assert result == augmenter(text, temperature, seed)


@pytest.mark.parametrize("text", ["", " ", "?!", "42", "ok", "Où est ma carte ?", "我的卡在哪里"])
def test_odd_texts_never_become_empty(augmenter, text):
    for seed in range(12):
        result = augmenter(text, 1, seed)
        assert type(result) is str
        assert result.strip() if text.strip() else result == text


def test_the_words_round_entities_change(augmenter):
    text = SpannedText("The happy doctor left New York for a small car.", [(22, 30), (10, 16)])
    results = [augmenter(text, 0.5, seed) for seed in range(10)]
    assert all(entities(result) == ["New York", "doctor"] for result in results)
    assert len(set(results)) > 3


def test_temperature_zero_changes_nothing(augmenter):
    assert augmenter("  my   old\tcar ", 0, 1) == "  my   old\tcar "


@pytest.mark.parametrize("temperature", [-0.1, 1.1, float("nan")])
def test_a_temperature_out_of_range_is_refused(augmenter, temperature):
    with pytest.raises(InputError, match="from 0 to 1"):
        augmenter(SENTENCE, temperature, 0)


def test_the_global_random_state_is_untouched(augmenter):
    before = random.getstate()
    augmenter(SENTENCE, 0.5, 0)
    assert random.getstate() == before


def test_a_pickled_copy_agrees(augmenter):
    assert pickle.loads(pickle.dumps(augmenter))(SENTENCE, 0.5, 3) == augmenter(SENTENCE, 0.5, 3)


def test_another_process_agrees_and_imports_nothing_heavy():
    script = (
        "import sys; from metacl.augment import PervasiveDropout;"
        f"print(PervasiveDropout()({SENTENCE!r}, 0.5, 7));"
        "assert not {'torch', 'transformers', 'nltk'} & set(sys.modules)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == PervasiveDropout()(SENTENCE, 0.5, 7)
