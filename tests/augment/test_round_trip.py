import pytest
import torch

from metacl.augment import RoundTrip
from metacl.errors import InputError
from metacl.text import SpannedText


@pytest.fixture(scope="module")
def flan():
    # On a busy machine, threads that wait for each other make generation many times slower.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield RoundTrip(
        forward_model="google/flan-t5-small",
        backward_model="google/flan-t5-small",
        forward_prefix="translate English to German: ",
        backward_prefix="translate German to English: ",
    )
    torch.set_num_threads(threads)


@pytest.fixture
def scripted(monkeypatch):
    """Builds a round trip whose models are the given function of their prompt."""

    def build(reply, **prefixes):
        monkeypatch.setattr(
            "metacl.augment.round_trip._Translator", lambda name: lambda text, *_: reply(text)
        )
        return RoundTrip(**prefixes)

    return build


def test_sampling_follows_the_seed_and_spares_the_callers_random_state(flan):
    before = torch.get_rng_state()
    first, again, other = (flan("The house is small.", 1, seed) for seed in (0, 0, 1))
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), before)


def test_a_cold_round_trip_keeps_the_meaning_and_the_entity(flan):
    result = flan(SpannedText("The house is small. Zyx", [(20, 23)]), 1e-30, 0)
    assert "house" in result
    assert result[slice(*result.spans[0])] == "Zyx"


@pytest.mark.parametrize("text", ["", "?!", "我的卡在哪里"])
def test_what_the_model_cannot_read_stays(flan, text):
    assert flan(text, 0.5, 0) == text


def test_passages_end_at_entities_and_sentences(scripted):
    round_trip = scripted(str.upper, forward_prefix="f:", backward_prefix="b:")
    text = SpannedText("we met Ada, at home. it rained", [(7, 10)])
    assert round_trip(text, 0.5, 0) == SpannedText(
        "B:F:WE MET Ada, B:F:AT HOME. B:F:IT RAINED", [(11, 14)]
    )


def test_a_long_sentence_is_translated_in_parts(scripted):
    assert scripted(str.upper, forward_prefix="|")("a " * 130, 0.5, 0).count("|") == 3


@pytest.mark.parametrize("text", ["42", "ok", "Où est ma carte ?"])
def test_an_empty_translation_leaves_the_text(scripted, text):
    assert scripted(lambda prompt: "")(text, 0.5, 0) == text


def test_an_unloadable_model_is_one_line(tmp_path):
    with pytest.raises(InputError, match=r"\Acannot load the translation model .*\Z"):
        RoundTrip(forward_model=str(tmp_path))
