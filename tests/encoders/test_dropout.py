import pytest
import torch

from metacl.encoders.dropout import FastDropout


@pytest.mark.parametrize("rate", [0.1, 0.4, 0.9])
def test_it_drops_independently_at_its_rate_and_keeps_the_mean(rate):
    out = FastDropout(rate)(torch.ones(50_000, 4))
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert (out == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    torch.testing.assert_close(out.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)


@pytest.mark.parametrize(
    "view", [lambda x: x.mT, lambda x: x[:, ::2], lambda x: x[:1].expand(90, -1)]
)
def test_any_layout_gets_a_draw_for_each_value_and_its_gradient(view):
    values = view(torch.ones(91, 77)).requires_grad_()
    out = FastDropout(0.5)(values)
    out.sum().backward()
    assert len(out.unique(dim=0)) == len(out)
    assert torch.equal(values.grad, out)


def test_it_changes_nothing_in_evaluation():
    values = torch.randn(9)
    assert torch.equal(FastDropout(0.5).eval()(values), values)
