"""Requests between a greeting and a footer, with the default encoders."""

from functools import cache

import numpy as np
import pytest

from metacl import FewShotClassifier, Predictor
from metacl.export.distilling import distil

EXAMPLES = {
    "delivery": ["Where is my parcel?", "The package never came", "The courier is days late"],
    "login": ["I forgot my password", "I cannot sign in", "My account is locked"],
    "refund": ["I want my money back", "Please refund the order", "Return my payment"],
}
TEXTS = [text for own in EXAMPLES.values() for text in own]
LABELS = np.repeat(list(EXAMPLES), 3).tolist()
REQUESTS = ["My parcel has still not arrived.", "i am unable to log in", "I would like a refund."]
SMALL_TALK = [
    "We spent the summer at the lake with my cousins.",
    "My aunt has taken up painting, and her garden is full of roses.",
    "On Sundays we walked up the hill and had tea at the top.",
]
SIGNATURE = "Warmest regards,\nUna Quill\nPartner, Quill and Daughters"
FOOTER = "This note is private. If it was not meant for you, please tell us and throw it away."


def wrapped(request, small_talk=2, joint="\n"):
    chat = " ".join(SMALL_TALK[number % 3] for number in range(small_talk))
    return joint.join(["Hello, dear team!", chat, request, SIGNATURE.replace("\n", joint), FOOTER])


@cache
def fitted(**settings):
    return FewShotClassifier(**settings).fit(TEXTS, LABELS).predictor_


@pytest.mark.parametrize("settings", [{}, {"allow_none": True}], ids=str)
@pytest.mark.parametrize("joint", ["\n", " "])
def test_a_request_is_answered_as_if_alone_at_every_length(settings, joint):
    model = fitted(**settings)
    alone = model.classify(REQUESTS)
    assert alone.labels() == list(EXAMPLES)
    for small_talk in (0, 2, 8, 40):
        found = model.classify([wrapped(request, small_talk, joint) for request in REQUESTS])
        np.testing.assert_allclose(found.probabilities, alone.probabilities, atol=0.02)
        assert not found.was_cut.any()


def test_a_message_with_no_known_request_gets_none():
    messages = [wrapped("Do you sell blue umbrellas?"), wrapped("")]
    assert fitted(allow_none=True).predict(messages) == [None, None]


def test_a_request_of_several_sentences_is_kept_whole():
    model = fitted()
    request = "I ordered a lamp two weeks ago. The courier never brought it. Where is it now?"
    assert model.chunking.requests([request], model.embedder) == [request]
    assert model.predict([wrapped(request)]) == ["delivery"]


def test_several_labels_come_from_requests_that_lie_apart():
    texts, labels = [*TEXTS, "It is late, so refund me"], [*zip(LABELS), ("delivery", "refund")]
    model = FewShotClassifier(multi_label=True).fit(texts, labels).predictor_
    first, second = TEXTS[0], f"{TEXTS[6]}."
    apart = wrapped(f"{first} {SMALL_TALK[2]} {second}")
    together = model.predict_proba([f"{first} {second}"])
    np.testing.assert_allclose(model.predict_proba([apart]), together, atol=0.02)


def test_wrapped_examples_teach_what_bare_ones_do(tmp_path):
    # The firm's own footer is about the classes' subjects, so only its recurring gives it away.
    slogan = "\nFree delivery and easy returns on every order."
    texts = [wrapped(text, row % 4) + slogan for row, text in enumerate(TEXTS)]
    classifier = FewShotClassifier().fit(texts, LABELS)
    examples = classifier.predictor_.examples
    assert examples.texts == tuple(texts)
    np.testing.assert_allclose(examples.embeddings, fitted().examples.embeddings, atol=0.01)

    classifier.add([wrapped("Please close my account for good.") + slogan], ["closing"])
    classifier.save(tmp_path / "model", texts=False)
    messages = [wrapped(text) + slogan for text in [*REQUESTS, "I wish to close my account."]]
    assert Predictor.load(tmp_path / "model").predict(messages) == [*EXAMPLES, "closing"]


def test_reviews_and_articles_are_learned_whole():
    reviews = [
        "The soup was cold and the bread was stale. We waited an hour for the main course. "
        "Nobody apologised, and the bill was wrong.",
        "The fish was perfectly cooked. Every table looks out over the harbour. "
        "The staff knew the wine list well, and the prices are fair.",
    ]
    model = FewShotClassifier().fit(reviews, ["bad", "good"]).predictor_
    whole = model.embedder.embed(reviews).vectors
    np.testing.assert_allclose(model.examples.embeddings, whole, atol=0.01)
    articles = FewShotClassifier().fit([review * 5 for review in reviews], ["bad", "good"])
    assert articles.predictor_.chunking.finder is None


@pytest.mark.filterwarnings("ignore:.*few to distil from")
def test_a_distilled_model_finds_requests_too():
    openings = ["", "Now ", "Sadly ", "Again, ", "Look, ", "Today "]
    texts = [opening + text for opening in openings for text in [*TEXTS, *REQUESTS]]
    student = distil(fitted(), texts).student
    assert student.predict(list(map(wrapped, REQUESTS))) == list(EXAMPLES)
