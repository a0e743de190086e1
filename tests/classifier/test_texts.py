"""Long texts, and texts in other languages."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacl import FewShotClassifier, Predictor
from metacl.data import load_benchmark
from metacl.encoders.pretrained import MULTILINGUAL_MINILM
from metacl.errors import MetaclWarning
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.reading.chunks import Chunking
from metacl.reading.language import foreign_language, foreign_language_of_file
from tests import toys

EMBEDDER = toys.table_predictor().embedder  # reads 16 tokens, so a chunk has up to 12
GERMAN = {
    "Wo bleibt mein Paket, es sollte gestern kommen?": "Lieferung",
    "Meine Bestellung ist immer noch nicht angekommen": "Lieferung",
    "Ich möchte mein Geld zurück, die Ware ist kaputt": "Erstattung",
    "Bitte erstatten Sie mir den vollen Betrag": "Erstattung",
}


@pytest.fixture(scope="module")
def english():
    texts = ["Where is my parcel?", "It never arrived", "I want my money back", "Please refund me"]
    texts += ["I forgot my password", "I cannot sign in"]
    return FewShotClassifier().fit(texts, np.repeat(["delivery", "refund", "login"], 2)).predictor_


@given(
    st.lists(st.sampled_from(["w1", "w22", "w3.", "w4\n"]), min_size=1, max_size=90),
    st.integers(2, 9),
    st.sampled_from([None, 5]),
)
def test_chunks_fit_the_limit_and_hold_the_whole_text_or_its_two_ends(words, most, passage):
    text = " ".join(words)
    chunks, _, (was_cut,) = Chunking(most, passage_tokens=passage).split([text], EMBEDDER)
    assert sum(map(len, EMBEDDER.reader.token_ids(chunks)[0])) <= 12 * most
    assert not EMBEDDER.embed(chunks).was_cut.any()
    whole, pieces = "".join(text.split()), ["".join(chunk.split()) for chunk in chunks]
    assert whole.startswith(pieces[0]) and whole.endswith(pieces[-1])
    assert ("".join(pieces) == whole) != was_cut


@pytest.mark.parametrize("passage", [None, 12])
def test_chunks_leave_room_for_a_long_prompt(passage):
    embedder = TableEmbedder(replace(EMBEDDER.reader, prompt="w9 " * 8), EMBEDDER.table)
    text = " ".join(toys.WORDS[:40])
    chunks = Chunking(16, passage_tokens=passage).split([text], embedder).texts
    assert " ".join(chunks) == text
    assert not embedder.embed(chunks).was_cut.any()


def test_the_limits_are_options_and_are_saved(cli, bert, tmp_path):
    train = toys.write_table(tmp_path / "train.csv", toys.corpus(classes=2, per_class=3))
    limits = "--max-length", 16, "--max-chunks", 3
    assert cli("fit", train, "-o", tmp_path / "model", "--encoder", bert, *limits).code == 0
    predictor = Predictor.load(tmp_path / "model")
    assert predictor.classify(["w1 " * 36, "w1 " * 37]).was_cut.tolist() == [False, True]
    assert "3 chunks of 16" in cli("predict", tmp_path / "model", "--text", "w1 " * 99).err


def test_other_languages_are_noticed_and_english_is_left_alone():
    assert foreign_language_of_file(list(GERMAN)) == "de"
    assert foreign_language_of_file(["我的包裹在哪里", "请给我退款"]) == "zh"
    short = (
        "Karte verloren;Passwort vergessen;Konto sperren;Geld zurück;Paket fehlt;Rechnung falsch"
    )
    assert foreign_language_of_file(short.split(";")) == "de"
    demo = load_benchmark("demo").test.texts
    assert foreign_language_of_file(demo) is None
    assert not any(map(foreign_language, [*demo, "iPhone 12 Pro Max 256GB", "ok", "👍"]))


@pytest.mark.parametrize("joint", ["\n", " "])
def test_an_english_signature_does_not_hide_the_language(joint):
    chinese = [
        "我的包裹已经两个星期没有送到了，请帮我查一下。",
        "商品和描述不一样，我想申请全额退款。",
    ]
    for texts, language in [(list(GERMAN), "de"), (chinese, "zh")]:
        signed = [f"{text}{joint}Sent from my iPhone" for text in texts]
        assert foreign_language_of_file(signed) == language
    english = "Where is the parcel that I ordered from you last week? It has not come yet."
    assert foreign_language(f"{english}{joint}Von meinem iPhone gesendet") is None


def test_fit_takes_a_multilingual_encoder_and_says_so(english):
    with pytest.warns(MetaclWarning, match=MULTILINGUAL_MINILM):
        classifier = FewShotClassifier().fit(list(GERMAN), list(GERMAN.values()))
    queries = ["Wann wird meine Sendung endlich geliefert?", "请把钱退给我"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert classifier.predict(queries).tolist() == ["Lieferung", "Erstattung"]
    with pytest.warns(MetaclWarning, match="1 text.* not to be in English"):
        english.predict([queries[0], "Where is my order?"])
