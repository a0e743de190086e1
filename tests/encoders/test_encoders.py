import json
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from metacl.data import SpannedText
from metacl.encoders import FrozenEncoder, TransformerEncoder, load_encoder, save_encoder
from metacl.encoders.base import warn_of_cut_texts
from metacl.encoders.pretrained import MINILM
from metacl.encoders.pretrained.packing import PACKABLE
from metacl.errors import InputError, MetaclWarning
from metacl.reading.truncation import tokens_to_keep
from metacl.reading.unreadable import unknown_share
from tests import toys

TEXTS = ["w1 w2 w3", "", " ".join(toys.WORDS[:30]), "w4"]


def marked(words, head, tail):
    """Entities at these word positions."""
    starts = np.cumsum([0, *(len(word) + 1 for word in words)])
    return SpannedText(" ".join(words), [(starts[at], starts[at + 1] - 1) for at in (head, tail)])


def transformer(name, **settings):
    return TransformerEncoder(name, **{"precision": "fp32"} | settings).eval()


def test_the_cnn_is_its_formula():
    encoder = toys.glove(relations=True, max_length=10)
    words, head, tail = [5, 9, 7, 3], 2, 0
    rows = [
        torch.cat(
            [
                torch.tensor(toys.vectors().vectors[word]),
                encoder.positions.weight[10 + at - head],
                encoder.positions.weight[30 + at - tail],
            ]
        )
        for at, word in enumerate(words)
    ]
    padded = F.pad(torch.stack(rows), (0, 0, 1, 1))
    kernel, bias = encoder.convolution.weight[:, :, 0], encoder.convolution.bias
    states = [(kernel * padded[at : at + 3].T).sum((1, 2)) + bias for at in range(4)]
    text = marked([f"W{word}" for word in words], head, tail)
    torch.testing.assert_close(encoder([text])[0], torch.stack(states).relu().amax(0))


@pytest.mark.parametrize("kind", ["glove", "transformer"])
def test_an_embedding_does_not_depend_on_its_batch(bert, kind):
    encoder = toys.glove() if kind == "glove" else transformer(bert)
    alone = torch.cat([encoder([text]) for text in TEXTS])
    torch.testing.assert_close(encoder(TEXTS), alone)
    encoder.packs = False
    torch.testing.assert_close(encoder(TEXTS), alone)
    encoder.tokens_per_pass, encoder.padding_per_pass = 40, 2
    torch.testing.assert_close(encoder(TEXTS), alone)


@pytest.mark.parametrize("model_type", [*PACKABLE, "distilbert", "t5"])
def test_other_architectures_give_their_own_states(bert, tmp_path, model_type):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(bert)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 200}
    model = AutoModel.from_config(AutoConfig.for_model(model_type, **sizes)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    network = model.encoder if model_type == "t5" else model
    states = [network(torch.tensor([tokenizer.encode(text)]))[0].mean(1) for text in TEXTS]
    encoder = transformer(tmp_path)
    torch.testing.assert_close(encoder(TEXTS), torch.cat(states))

    save_encoder(encoder, tmp_path / "saved")
    loaded = load_encoder(tmp_path / "saved").eval()
    loaded.load_state_dict(encoder.state_dict())
    torch.testing.assert_close(loaded(TEXTS), torch.cat(states))


@pytest.mark.parametrize("kind", ["glove", "transformer"])
def test_bf16_agrees_with_fp32(bert, kind):
    encoder = toys.glove() if kind == "glove" else transformer(bert)
    plain = encoder(TEXTS)
    encoder.precision = "bf16"
    assert not encoder(TEXTS).equal(plain)
    assert F.cosine_similarity(encoder(TEXTS), plain).min() > 0.999


def test_a_text_is_tokenised_once_and_word_gradients_are_sparse():
    calls = []
    encoder = toys.glove(tokenizer=lambda text: calls.append(text) or text.split())
    encoder(["w1 w2", "w1 w2"])
    encoder(["w3", "w1 w2"]).sum().backward()
    assert calls == ["w1 w2", "w3"]
    assert encoder.words.weight.grad.is_sparse


def test_truncation_keeps_one_window_or_as_much_round_each_entity_as_fits():
    assert tokens_to_keep(100, [(50, 51), (54, 54)], 7).tolist() == list(range(49, 56))
    assert tokens_to_keep(100, [(90, 90), (10, 10)], 6).tolist() == [9, 10, 11, 89, 90, 91]


@given(st.data())
def test_truncation_never_drops_an_entity_or_a_marker(bert, data):
    count = data.draw(st.integers(1, 70))
    head, tail = (data.draw(st.integers(0, count - 1)) for _ in range(2))
    text = marked(toys.WORDS[:count], head, tail)

    words, to_head, to_tail = (
        toys.glove(relations=True, max_length=8).featurise([text])[0].features.T
    )
    assert len(words) == min(count, 8)
    assert (words[to_head == 8].item(), words[to_tail == 24].item()) == (head + 1, tail + 1)

    encoder = shared_transformer(bert)
    ids, markers = encoder.featurise([text])[0].features.T
    assert len(ids) == min(count + 6, 12)
    for opening, word in [(1, head), (3, tail)]:
        inside = slice(markers.tolist().index(opening), markers.tolist().index(opening + 1))
        enclosed = ids[inside][markers[inside] == 0].tolist()
        assert enclosed == [encoder.source.tokenizer.token_to_id(f"w{word}")]


@cache
def shared_transformer(name):
    return transformer(name, relations=True, max_length=12)


def test_a_relation_is_the_states_at_its_opening_markers(bert):
    from transformers import AutoModel, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(bert)("{ w1 } w2 [ w3 ]", return_tensors="pt")
    states = AutoModel.from_pretrained(bert)(**tokens).last_hidden_state[0]
    embedding = transformer(bert, relations=True)([marked(["w1", "w2", "w3"], 2, 0)])[0]
    torch.testing.assert_close(embedding, torch.cat([states[5], states[1]]))


@pytest.mark.parametrize("pad_id", [0, 2, 5])
def test_packing_keeps_robertas_positions_whatever_its_padding_token(bert, tmp_path, pad_id):
    folder = toys.write_architecture(tmp_path, bert, "roberta", pad_token_id=pad_id)
    encoder, texts = transformer(folder), [*TEXTS, "w1 [PAD] [ w2"]
    torch.testing.assert_close(encoder(texts), torch.cat([encoder([text]) for text in texts]))


def test_the_share_of_unknown_tokens_leaves_the_prompt_out(bert):
    encoder = transformer(bert, prompt="w1: ")
    assert unknown_share(encoder.reader, ["w1 👎"]) == 0.5


def test_minilm_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = ["Where is my card?", "我的卡在哪里", "word " * 1000]
    expected = SentenceTransformer(MINILM, device="cpu").encode(texts, convert_to_tensor=True)
    encoder = transformer(MINILM, normalize=True)
    torch.testing.assert_close(encoder(texts), expected)
    assert encoder.was_cut(texts).tolist() == [False, False, True]


def test_a_saved_transformer_cannot_ask_for_code_or_for_other_folders(bert, tmp_path):
    save_encoder(transformer(bert), tmp_path)
    network = json.loads((tmp_path / "network.json").read_text())
    network |= {"attn_implementation": "someone/kernel", "auto_map": {"AutoModel": "their.Code"}}
    (tmp_path / "network.json").write_text(json.dumps(network))
    assert load_encoder(tmp_path).network.config._attn_implementation == "sdpa"

    manifest = json.loads((tmp_path / "encoder.json").read_text())
    (tmp_path / "encoder.json").write_text(json.dumps(manifest | {"hub_name": bert}))
    with pytest.raises(InputError, match="a path and not a model"):
        load_encoder(tmp_path)


def test_a_run_is_told_what_share_of_its_texts_is_cut(bert):
    encoder, texts = FrozenEncoder(transformer(bert, max_length=8)), ["w1"] * 3 + ["w2 " * 7]
    with pytest.warns(MetaclWarning, match=r"about 25\.0% of the training texts .* 8 tokens"):
        warn_of_cut_texts(encoder, texts)


class TestFrozenEncoder:
    @staticmethod
    def frozen(name, **settings):
        """And the list of the texts that it computes."""
        encoder, computed = transformer(name, **settings), []
        encoder.register_forward_pre_hook(lambda _, inputs: computed.extend(inputs[0]))
        return FrozenEncoder(encoder), computed

    def test_each_text_is_computed_once_for_each_model_and_pooling(self, bert):
        first, computed = self.frozen(bert)
        first(TEXTS[:2])
        torch.testing.assert_close(first(TEXTS * 2), transformer(bert)(TEXTS * 2))
        assert sorted(computed) == sorted(TEXTS)
        second, computed = self.frozen(bert)
        assert second(TEXTS).equal(first(TEXTS))
        assert not computed
        other, computed = self.frozen(bert, pooling="cls")
        other(TEXTS)
        assert len(computed) == len(TEXTS)
        assert not other.state_dict()

    def test_many_texts_at_once_match_fp32_and_their_cuts_are_counted(self, bert):
        texts = [f"{number} w1 w2" + " w3" * 9 * (number % 2) for number in range(200)]
        frozen = FrozenEncoder(TransformerEncoder(bert, max_length=12))
        exact = transformer(bert, max_length=12)(texts)
        assert torch.cosine_similarity(frozen(texts), exact).min() > 0.999
        assert frozen.encoder.was_cut(texts).sum() == 100

    def test_it_loads_ahead_unless_only_token_states_are_read(self, bert):
        encoder, computed = self.frozen(bert)
        encoder.expect(TEXTS[:1])
        encoder.token_states(TEXTS)
        encoder.expect(TEXTS)
        assert computed == TEXTS[:1]

    def test_a_hub_model_that_has_changed_since_it_was_saved_is_named(self, tmp_path, recwarn):
        encoder = transformer(MINILM)
        save_encoder(FrozenEncoder(encoder), tmp_path / "same")
        load_encoder(tmp_path / "same")
        assert not [each for each in recwarn if each.category is MetaclWarning]
        next(encoder.parameters()).add_(1)
        save_encoder(FrozenEncoder(encoder), tmp_path / "changed")
        with pytest.warns(MetaclWarning, match="MiniLM-L6-v2 are not those"):
            load_encoder(tmp_path / "changed")

    def test_a_damaged_entry_or_file_is_rebuilt(self, bert, tmp_path):
        expected = self.frozen(bert)[0](TEXTS)
        (path,) = tmp_path.rglob("*.sqlite")
        path.write_bytes(path.read_bytes().replace(expected[0].numpy().tobytes(), bytes(64)))
        encoder, computed = self.frozen(bert)
        torch.testing.assert_close(encoder(TEXTS), expected)
        assert computed == TEXTS[:1]

        path.write_bytes(b"garbage" * 1000)
        with pytest.warns(MetaclWarning, match=f"{path.name} is damaged"):
            torch.testing.assert_close(self.frozen(bert)[0](TEXTS), expected)
        encoder, computed = self.frozen(bert)
        encoder(TEXTS)
        assert not computed


def test_a_length_limit_allows_for_positions_that_start_after_the_padding(bert, tmp_path):
    from transformers import AutoTokenizer, RobertaConfig, RobertaModel

    AutoTokenizer.from_pretrained(bert).save_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = RobertaConfig(vocab_size=200, num_hidden_layers=1, max_position_embeddings=20, **sizes)
    RobertaModel(config).save_pretrained(tmp_path)
    assert transformer(tmp_path).tokenise(TEXTS).mask.shape[1] == 18
    assert transformer(tmp_path)(TEXTS).isfinite().all()
    with pytest.raises(InputError, match="positions"):
        transformer(tmp_path, max_length=19)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_an_unpacked_encoder_trains_without_a_kernel_for_each_shape(bert, tmp_path, capfd):
    folder = toys.write_architecture(tmp_path, bert, "distilbert", hidden_dim=16)
    encoder, texts = TransformerEncoder(folder, precision="fp32").eval(), ["w1 w2", "w3"]

    def with_kernels(work):
        with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
            result = work()
        return result, capfd.readouterr().out.count("eltwise")

    expected, in_prediction = with_kernels(torch.no_grad()(lambda: encoder(texts)))
    _, in_training = with_kernels(lambda: encoder(texts).square().sum().backward())
    assert in_prediction and not in_training
    torch.testing.assert_close(encoder(texts), expected)
