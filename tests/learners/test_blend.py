import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge

from metacl.encoders import JoinedEncoder, TransformerEncoder
from metacl.episodes import BatchSampler, Stage
from metacl.learners.blend.blend import Blend, CentredSupport
from metacl.learners.blend.gate import Gate, Part, Role, measure, parts_of
from metacl.learners.blend.leave_one_out import leave_one_out_scores
from metacl.learners.blend.prototype_bank import PrototypeBank
from tests import toys

TWO_PARTS = [Part(slice(0, 8), Role.FIRST_ENCODER), Part(slice(8, 16), Role.OTHER_ENCODER)]


def unnamed(points, labels):
    return CentredSupport.of(points, labels, points[:0], labels[:0], int(labels.max()) + 1)


def blend(points, labels, score_weights, penalty=0.5):
    support, weights = unnamed(points, labels), points.new_tensor(score_weights)
    scales = points.new_ones(points.shape[1])
    return Blend(support, support.rows, support.example_weights / penalty, scales, weights)


@pytest.mark.parametrize("width", [4, 40], ids=["more rows than columns", "fewer"])
def test_the_regression_is_scikit_learns_with_each_class_weighing_the_same(width):
    labels = torch.tensor([0] * 2 + [1] * 4 + [2] * 8)
    points, queries = torch.randn(14, width).double(), torch.randn(5, width).double()
    weights = np.array([2.0] * 2 + [1.0] * 4 + [0.5] * 8)
    peer = Ridge(alpha=0.5).fit(points, np.eye(3)[labels] - 1 / 3, sample_weight=weights)
    logits = blend(points, labels, [1, 0, 0]).head.scores(queries)
    np.testing.assert_allclose(logits, peer.predict(queries), atol=1e-9)


def test_the_cosines_to_prototypes_and_nearest_examples_by_hand():
    points = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]) + 5
    labels, query = torch.tensor([0, 0, 1, 1]), torch.tensor([[8.0, 8]])
    to_prototypes = blend(points, labels, [0, 1, 0]).head.scores(query)[0]
    assert to_prototypes.tolist() == pytest.approx([0.5**0.5, -(0.5**0.5)])
    assert blend(points, labels, [0, 0, 1]).head.scores(query)[0].tolist() == pytest.approx(
        [1, 0], abs=1e-6
    )


@pytest.mark.parametrize("width", [4, 40])
def test_held_out_regression_equals_fitting_without_the_row(width):
    labels, points = torch.arange(3).repeat(4), torch.randn(12, width).double()
    targets, expected = np.eye(3)[labels] - 1 / 3, []
    for row in range(12):
        others = np.arange(12) != row
        peer = Ridge(alpha=0.5).fit(points[others], targets[others])
        expected.append(peer.predict(points[[row]])[0] - targets[others].mean(0))
    found = blend(points, labels, [1, 0, 0]).held_out_logits(torch.arange(12))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_the_adapters_leave_one_out_scores_equal_fitting_without_the_row():
    labels, points = torch.arange(2).repeat(3), torch.randn(6, 5).double()
    with_intercept, targets = F.pad(points, (0, 1), value=1), np.eye(2)[labels]
    found = leave_one_out_scores(points, labels, 2, 0.7)
    for row in range(6):
        others = np.arange(6) != row
        peer = Ridge(alpha=0.7, fit_intercept=False).fit(with_intercept[others], targets[others])
        expected = peer.predict(with_intercept[[row]])[0] + (2 * targets[row] - 1) / 5
        np.testing.assert_allclose(found[row], expected, atol=1e-9)


def test_the_part_that_separates_the_classes_measures_higher():
    labels, points = torch.arange(4).repeat(6), torch.randn(24, 16)
    points[:, 8:] += 2 * torch.randn(4, 8)[labels]
    (noise, *_), (signal, names, name_spread) = measure(unnamed(points, labels), TWO_PARTS)
    assert (abs(noise) < 0.5 < 1 < signal, names, name_spread) == (True, 0, 0)


@pytest.mark.parametrize("seed", range(5))
def test_logits_ignore_a_parts_scale_and_offset_and_follow_the_order_of_the_classes(seed):
    torch.manual_seed(seed)
    gate = Gate()
    for weight in gate.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    labels, order = torch.cat([torch.arange(4), torch.randint(4, [9])]), torch.randperm(4)
    everything = torch.randn(13 + 4 + 5, 16).double()

    def logits(embeddings, columns):
        points, names, queries = embeddings.split([13, 4, 5])
        support = CentredSupport.of(points, columns[labels], names, columns, 4)
        return gate.double()(support, TWO_PARTS, measure(support, TWO_PARTS)).head.scores(queries)

    moved = everything * torch.tensor([30.0] * 8 + [0.1] * 8) + 3
    torch.testing.assert_close(logits(moved, order)[:, order], logits(everything, torch.arange(4)))


def test_each_encoder_and_inner_layer_is_a_part(bert):
    joined = JoinedEncoder([TransformerEncoder(bert), TransformerEncoder(bert, inner_layer=2)])
    assert [(part.columns.start, part.role) for part in parts_of(joined)] == [
        (0, Role.FIRST_ENCODER),
        (16, Role.OTHER_ENCODER),
        (32, Role.INNER_LAYER),
    ]


def test_the_bank_scores_against_prototypes_without_the_text_itself():
    corpus, encoder = toys.corpus(classes=3, per_class=3).take(range(7)), toys.glove()
    bank, class_ids = F.normalize(torch.randn(7, 12)), torch.from_numpy(corpus.class_ids)
    learner = PrototypeBank(encoder, bank, class_ids)
    (batch,) = BatchSampler(corpus, 7).draw(Stage(), 1)
    outcome = learner(batch)
    for logits, embedding, row in zip(outcome.logits, outcome.embeddings, batch.rows, strict=True):
        # Row 6 is its class's only one, so it stays in.
        others = (torch.arange(7) != row) | (torch.arange(7) == 6)
        prototypes = torch.stack([bank[others & (class_ids == c)].mean(0) for c in range(3)])
        torch.testing.assert_close(logits, 10 * F.cosine_similarity(prototypes, embedding))
        torch.testing.assert_close(learner.bank[row], F.normalize(bank[row] + embedding, dim=0))
    torch.testing.assert_close(learner.sums, F.one_hot(class_ids).T.float() @ learner.bank)
