import pytest
import torch
import torch.nn.functional as F

from metacl import InputError
from metacl.encoders import FrozenEncoder, TransformerEncoder, load_encoder, save_encoder
from metacl.encoders.joined import JoinedEncoder
from metacl.encoders.pretrained.adapter import adapter_weights, merge_adapter, stock_fingerprint

TEXTS = ["w1", "w2 w3 w4 w5 w6 w7 w8 w9", "w10 w11"]


def encoder(bert, **settings):
    return TransformerEncoder(bert, precision="fp32", **settings).eval()


def test_only_the_adapter_trains_and_merging_it_gives_the_same_embeddings(bert):
    stock, adapted = encoder(bert), encoder(bert, adapter_rank=2, frozen_layers=1)
    torch.testing.assert_close(adapted(TEXTS), stock(TEXTS))
    trained = {name for name, w in adapted.network.named_parameters() if w.requires_grad}
    assert trained == set(adapter_weights(adapted.network))
    assert {name.split(".")[2] for name in trained} == {"1", "2"}

    for weight in adapter_weights(adapted.network).values():
        weight.normal_(std=0.2)
    assert stock_fingerprint(adapted.network) == stock_fingerprint(stock.network)
    assert not torch.allclose(adapted(TEXTS), stock(TEXTS), atol=0.01)
    merge_adapter(stock.network, adapter_weights(adapted.network))
    torch.testing.assert_close(adapted(TEXTS), stock(TEXTS), atol=1e-5, rtol=0)
    assert stock_fingerprint(adapted.network) != stock_fingerprint(stock.network)


def test_an_inner_layer_is_that_layers_mean_beside_the_usual_embedding(bert):
    both = encoder(bert, inner_layer=2)
    for text, embedding in zip(TEXTS, both(TEXTS), strict=True):
        ids = both.tokenise([text]).features[..., 0]
        states = both.network(ids, output_hidden_states=True).hidden_states
        expected = torch.cat([F.normalize(states[layer].mean(1))[0] for layer in (3, 2)]) / 2**0.5
        torch.testing.assert_close(embedding, expected, atol=1e-5, rtol=0)
    with pytest.raises(InputError, match="inner_layer is 4, and the encoder has 3"):
        encoder(bert, inner_layer=4)


def test_a_frozen_joined_encoder_gives_the_same_embeddings_and_reopens(bert, tmp_path):
    joined = JoinedEncoder([encoder(bert), encoder(bert, inner_layer=1)]).eval()
    save_encoder(frozen := FrozenEncoder(joined), tmp_path / "saved")
    for each in (frozen, load_encoder(tmp_path / "saved")):
        torch.testing.assert_close(each(TEXTS), joined(TEXTS))
    assert len(list(frozen.folder.glob("*.sqlite"))) == 2
