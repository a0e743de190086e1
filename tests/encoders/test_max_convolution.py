import higher
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from metacl.encoders.cnn.max_convolution import max_convolution
from metacl.encoders.cnn.token_line import TokenLine
from metacl.encoders.pooling import masked_max
from tests import toys


def plain(inputs, lengths, filters):
    texts = inputs.split(lengths.tolist())
    return torch.stack([F.conv1d(text.T, filters.mT, padding="same").amax(1) for text in texts])


def in_a_line(inputs, lengths, filters):
    line = TokenLine.of([np.ones((length, 1)) for length in lengths.tolist()], filters.shape[1])
    vectors = inputs.new_zeros(len(line.mask), inputs.shape[1]).masked_scatter(line.mask, inputs)
    return max_convolution(vectors, line.windows, filters)


def operands(lengths, width, seed=0):
    """Inputs and filters."""
    generator = torch.Generator().manual_seed(seed)
    return [
        torch.randn(shape, generator=generator, dtype=torch.double, requires_grad=True)
        for shape in ((sum(lengths), 3), (4, width, 3))
    ]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.sampled_from([1, 3, 5]))
def test_it_and_three_orders_of_derivatives_are_those_of_a_dense_convolution(lengths, width):
    inputs, filters = operands(lengths, width)

    def orders(function):
        found = [[function(inputs, torch.tensor(lengths), filters)]]
        for _ in range(3):
            total = sum(part.sin().sum() for part in found[-1])
            found.append(torch.autograd.grad(total, [inputs, filters], create_graph=True))
        return found

    torch.testing.assert_close(orders(in_a_line), orders(plain))


@pytest.mark.parametrize("window", [1, 3, 5])
def test_texts_padded_tokens_and_the_dense_convolution_give_one_embedding(window):
    encoder, texts = toys.glove(relations=True, window=window), toys.corpus(spans=True).texts
    expected = masked_max(*encoder.token_states(texts)).relu()
    torch.testing.assert_close(encoder(texts), expected)
    torch.testing.assert_close(encoder(encoder.tokenise(texts)), expected)


@pytest.mark.parametrize(("precision", "least"), [("fp32", 1 - 1e-6), ("bf16", 0.99)])
def test_the_encoder_has_the_gradients_of_its_padded_path(precision, least):
    encoder, texts = toys.glove(relations=True), toys.corpus(spans=True).texts
    masked_max(*encoder.token_states(texts)).relu().square().sum().backward()
    expected = toys.gradients(encoder)
    encoder.zero_grad()
    encoder.precision = precision
    encoder(texts).square().sum().backward()
    for name, gradient in toys.gradients(encoder).items():
        assert F.cosine_similarity(gradient.flatten(), expected[name].flatten(), 0) > least
        assert abs(gradient.norm() / expected[name].norm() - 1) < 0.02


def test_bf16_weights_have_second_derivatives():
    def second(dtype):
        inputs, filters = (part.detach().to(dtype).requires_grad_() for part in operands([4, 6], 3))
        loss = in_a_line(inputs, torch.tensor([4, 6]), filters).square().sum()
        (first,) = torch.autograd.grad(loss, filters, create_graph=True)
        return torch.autograd.grad(first.square().sum(), filters)[0].flatten().double()

    assert F.cosine_similarity(second(torch.bfloat16), second(torch.double), 0) > 0.99


def test_a_sequence_with_features_is_still_texts():
    """A column of a Hugging Face data set has that attribute."""
    encoder, texts = toys.glove(), toys.corpus().texts[:5]
    column = type("Column", (list,), {"features": "string"})(texts)
    torch.testing.assert_close(encoder(column), encoder(texts))


def test_the_encoder_serves_grad_vmap_and_jvp():
    encoder, texts = toys.glove(train_words=False), toys.corpus().texts[:5]
    weight, tokens = encoder.convolution.weight.detach(), encoder.tokenise(texts)

    def embed(filters):
        return torch.func.functional_call(encoder, {"convolution.weight": filters}, (tokens,))

    ensemble = torch.stack([weight, -weight])
    torch.testing.assert_close(torch.vmap(embed)(ensemble), torch.stack([*map(embed, ensemble)]))
    by_weight = torch.func.grad(lambda filters: embed(filters).sum())(weight)
    encoder(texts).sum().backward()
    torch.testing.assert_close(by_weight, encoder.convolution.weight.grad)
    ways = torch.func.jvp, torch.autograd.functional.jvp
    torch.testing.assert_close(*(jvp(embed, (weight,), (weight.cos(),)) for jvp in ways))


def test_the_encoder_uses_the_weights_that_higher_hands_it():
    encoder, other, texts = toys.glove(), toys.glove(), toys.corpus().texts[:5]
    other.words.weight.data.neg_()
    patched = higher.monkeypatch(encoder)
    torch.testing.assert_close(patched(texts, params=list(other.parameters())), other(texts))
