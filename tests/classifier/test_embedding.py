import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl import FewShotClassifier
from metacl.classifier.embedding import embed
from metacl.encoders import TransformerEncoder
from metacl.encoders.precision import has_fast_bf16
from metacl.encoders.prepacked import Bf16Linear, Int8Linear, prepacked
from metacl.errors import MetaclWarning
from tests import toys

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs x86"
)
LAYERS = [Int8Linear, *([Bf16Linear] if has_fast_bf16("cpu") else [])]
MANY = toys.corpus(per_class=150, seed=1).texts


@pytest.fixture
def without_bf16(monkeypatch):
    monkeypatch.setattr("metacl.encoders.precision.has_fast_bf16", lambda device: False)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_matches_the_plain_one_on_tokens_of_any_size(layer, bias):
    linear = nn.Linear(64, 48, bias)
    tokens = torch.randn(2, 4, 64) * torch.tensor([0, 1e-3, 1, 1e3])[:, None]
    with torch.no_grad():
        errors = (layer(linear)(tokens) - linear(tokens)).norm(dim=-1)
        assert (errors <= 0.02 * linear(tokens).norm(dim=-1)).all()


def test_int8_rounds_each_input_to_the_nearest_of_its_255_levels():
    linear = nn.Linear(8, 8, bias=False)
    nn.init.eye_(linear.weight)
    token = torch.tensor([[127, -127, 0, 0.4, 0.6, -0.4, -0.6, 99.7]])
    expected = torch.tensor([[127.0, -127, 0, 0, 1, 0, -1, 100]])
    torch.testing.assert_close(Int8Linear(linear)(token), expected)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_prepacked_encoder_matches_its_original_and_leaves_it_alone(bert, layer):
    encoder = TransformerEncoder(bert, precision="fp32" if layer is Int8Linear else "bf16")
    plain = embed(encoder, MANY[:50])
    fast = embed(prepacked(encoder, layer), MANY[:50])
    assert F.cosine_similarity(fast, plain).min() > 0.999
    assert torch.equal(embed(encoder, MANY[:50]), plain)


def test_a_cut_text_is_counted_once(bert, without_bf16):
    fitted = FewShotClassifier(
        bert, preset="instant", class_names=False, max_length=12, device="cpu"
    )
    fitted.fit(["w1", "w2", "w3", "w4"], list("aabb"))
    with pytest.warns(MetaclWarning, match="^600 text"):
        fitted.predict([f"{number} " + "w1 w3 " * 9 for number in range(600)])
