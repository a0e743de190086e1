from importlib import import_module

import pytest

from metacl.augment import EDA, WordNetSubstitution
from metacl.augment.wordnet import synonyms
from metacl.errors import InputError


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("sofa", ("couch", "lounge")),
        ("sofas", ("couch", "lounge")),
        ("Sofa", ("Couch", "Lounge")),
        ("SOFA", ("COUCH", "LOUNGE")),
        ("happy", ("felicitous", "glad", "well-chosen")),
        ("In", ()),
        ("卡", ()),
    ],
)
def test_synonyms(wordnet, word, expected):
    assert synonyms(word) == expected


def test_phrases_are_written_with_spaces(wordnet):
    assert "cable car" in synonyms("car")


def test_missing_wordnet_is_one_line_with_the_command(monkeypatch):
    corpus = import_module("nltk.corpus")  # `from nltk import corpus` can give a lazy copy

    monkeypatch.setattr("nltk.data.path", [])
    unloaded = corpus.LazyCorpusLoader("wordnet", corpus.WordNetCorpusReader, None)
    monkeypatch.setitem(vars(corpus), "wordnet", unloaded)
    for technique in (EDA, WordNetSubstitution):
        with pytest.raises(InputError, match=r"\A.*python -m nltk.downloader wordnet\Z"):
            technique()
    assert EDA(operations=["swap"])("a b", 0.1, 0) == "b a"
