"""Which sentences of a message are read, on embeddings that are set by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from metacl.reading import Embedded
from metacl.reading.chunks import Chunking
from metacl.reading.finder import RequestFinder
from metacl.reading.pleasantries import pleasantries_for, usual_pleasantries
from metacl.reading.sentences import sentences_of
from metacl.text import SpannedText
from tests import toys

# Its score is twice the first entry of an embedding, times the regression's weight of a half.
FINDER = RequestFinder(np.zeros(2), np.zeros((1, 2)), np.zeros((1, 2)), np.array([2, 0]), 0, 30)
CHUNKING = Chunking(16, FINDER)
CHAT = "-90 and so on and so forth and on and on and on and on and on."


class Numbers:
    """Gives a text the mean of its numbers, in hundredths. Unless exact, it rounds up."""

    size, max_length = 2, 64
    readers = (replace(toys.table_predictor().embedder.readers[0], max_length=64),)

    def __init__(self, rounding_margin=0.0):
        self.rounding_margin, self.seen = rounding_margin, []

    def embed(self, texts, exact=False):
        self.seen += texts
        numbers = [[int(w) for w in text.split() if w.lstrip("-").isdigit()] for text in texts]
        error = 0 if exact else self.rounding_margin / 100
        vectors = np.array([[np.mean(own or [-90]) / 100 + error, 0] for own in numbers])
        return Embedded(vectors.reshape(-1, 2), np.zeros(len(texts), bool))


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Hello,\nWhere is it? It is late. ", ["Hello,", "Where is it?", "It is late."]),
        ("where is my card Kind regards, Al", ["where is my card", "Kind regards, Al"]),
        ("Can I pay 3.50 in New York?", ["Can I pay 3.50 in New York?"]),
        ("包裹在哪里？谢谢。", ["包裹在哪里？", "谢谢。"]),
        ("la " * 31, ["la la la la la la"] * 5 + ["la"]),
    ],
)
def test_sentences_end_at_marks_and_at_likely_starts(text, sentences):
    assert [each.text for each in sentences_of(text)] == sentences


@given(st.text("aB .,\n?。", max_size=200))
def test_sentences_hold_the_whole_text(text):
    assert "".join("".join(each.text for each in sentences_of(text)).split()) == "".join(
        text.split()
    )


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"{CHAT} 20 a. {CHAT}", "20 a."),
        (f"90 a. {CHAT} 60 b. {CHAT} 40 c.", "90 a. 60 b."),
        (f"{CHAT} 20 a. 20 b. 90 c. 0 d. 20 e.", "20 a. 20 b. 90 c."),
        (f"{CHAT} 90 a Then b -20 c Then d -50 e", "90 a Then b -20 c"),
    ],
)
def test_the_best_sentences_are_kept_with_their_likely_neighbours(text, wanted):
    assert CHUNKING.requests([text], Numbers()) == [wanted]


def test_a_text_stays_whole_if_it_is_mostly_request_or_has_no_request_or_no_pleasantry():
    mostly = f"90 {'a' * 180}. {CHAT}"
    marked = SpannedText(f"{CHAT} 90 a.", [(0, 1)])
    whole = [mostly, marked, f"{CHAT.replace('-90', '-30')} {CHAT.replace('-90', '0')} 90 a."]
    assert CHUNKING.requests(whole, Numbers()) == whole
    choosy = Chunking(16, replace(FINDER, least_score=0.25))
    texts = [f"{CHAT} 20 a.", f"{CHAT} 30 a."]
    assert choosy.requests(texts, Numbers()) == [texts[0], "30 a."]


def test_a_sentence_that_is_only_somewhat_long_is_not_split():
    sentence = f"90 a Then so {CHAT}"
    patient = Chunking(16, replace(FINDER, usual_size=40))
    assert patient.requests([sentence], Numbers()) == [sentence]
    assert CHUNKING.requests([sentence], Numbers()) == ["90 a"]


def test_no_text_or_sentence_is_embedded_needlessly():
    embedder = Numbers()
    short, single, plain = "-90 a. 90 b.", f"90 {CHAT}", "90 is the first part. 80 is the second."
    wrapped = [f"{CHAT} {CHAT} {number} a." for number in (70, 80)]
    vectors = CHUNKING.embed([short, single, plain, *wrapped], embedder).vectors
    assert sorted(embedder.seen) == sorted([short, single, plain, CHAT, "70 a.", "80 a."])
    np.testing.assert_allclose(vectors[:, 0], [0, 0, 0.85, 0.7, 0.8], atol=1e-6)


def test_rounding_does_not_change_which_sentences_are_kept():
    text = f"{CHAT} 90 a. 9 b."  # rounded up, the last sentence would be kept
    assert CHUNKING.requests([text], Numbers(rounding_margin=2)) == ["90 a."]


def test_the_work_on_tiny_lines_is_bounded_and_an_overlong_text_is_cut():
    embedder, lines = Numbers(), "".join(f"x{number}\n" for number in range(5000))
    embedded = CHUNKING.embed([f"{lines}90 a."], embedder)
    tokens = sum(map(len, embedder.readers[0].token_ids(embedder.seen)[0]))
    assert embedded.was_cut.all()
    assert tokens <= CHUNKING.tokens_read(lines, 5000, embedder) == 2 * 16 * 64
    assert len(embedder.seen) < tokens / 3
    assert CHUNKING.tokens_read("a. b.", 4, embedder) == 4


def test_the_regression_is_a_ridge_with_balanced_sides():
    requests, pleasantries = np.split(np.random.default_rng(0).normal(size=(30, 5)), [10])
    finder = RequestFinder.fit(requests, requests[:2], pleasantries, 60)
    rows, shares = np.vstack([requests, pleasantries]), np.repeat([0.05, 0.025], [10, 20])
    spread = shares @ np.square(rows - shares @ rows).sum(1)
    ridge = Ridge(0.002 * spread).fit(rows, np.repeat([1, -1], [10, 20]), shares)
    np.testing.assert_allclose(rows @ finder.weights + finder.bias, ridge.predict(rows), atol=1e-5)


def test_a_sentence_that_recurs_across_classes_is_a_pleasantry():
    examples = [
        ("It is late. Acme, the best in town.", ("delivery",)),
        ("It is late. Refund me. ACME, the best in town.", ("delivery", "refund")),
        ("Refund me. Acme, the best in town.", ("refund",)),
    ]
    assert pleasantries_for(examples) == [*usual_pleasantries(), "Acme, the best in town."]
