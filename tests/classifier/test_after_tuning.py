import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge

from metacl.classifier.heads.after_tuning import after_tuning, favouring_prototypes
from metacl.classifier.start import Start
from metacl.learners.blend.blend import CentredSupport
from metacl.learners.blend.gate import Part, Role, measure

WIDTH = 16
PARTS = [Part(slice(0, WIDTH), Role.FIRST_ENCODER), Part(slice(WIDTH, None), Role.OTHER_ENCODER)]


def cloud(labels, noise, seed):
    centres = np.random.default_rng(99).normal(size=(3, WIDTH))
    points = centres[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), WIDTH))
    return F.normalize(torch.tensor(points, dtype=torch.float32))


def blend_after_overfitting(labels):
    """Before tuning the first part is noise. After it, it separates the examples perfectly."""
    frozen = cloud(labels, 2, seed=0)
    before, after = (
        CentredSupport.of(rows, labels, rows[:0], labels[:0], 3)
        for rows in (torch.cat([cloud(labels, noise, 1), frozen], 1) for noise in (100, 0.3))
    )
    return Start.open("general").gate(after, PARTS, measure(before, PARTS))


@pytest.mark.parametrize("shots", [7, 40])
def test_the_regression_is_a_plain_ridge_on_the_frozen_columns_at_the_size_of_all(shots):
    labels = torch.arange(3).repeat(shots)
    blend = blend_after_overfitting(labels)
    head, frozen = after_tuning(blend, WIDTH).head, blend.features[:, WIDTH:]
    growth = float(blend.features.norm() / frozen.norm())
    ridge = Ridge(fit_intercept=False).fit(
        growth * frozen, F.one_hot(labels) - 1 / 3, blend.row_weights
    )
    assert not head.coefficients[:WIDTH].any()
    np.testing.assert_allclose(head.coefficients[WIDTH:], growth * ridge.coef_.T, atol=1e-4)
    torch.testing.assert_close(head.sums, blend.head.sums)


def test_with_few_examples_for_the_classes_the_regression_reads_every_column():
    blend = blend_after_overfitting(torch.arange(3).repeat(5))
    assert after_tuning(blend, WIDTH).head.coefficients.all()


def test_the_frozen_encoder_keeps_its_say_where_fine_tuning_only_learned_the_examples_by_heart():
    blend = blend_after_overfitting(torch.arange(3).repeat(60))
    answers = torch.arange(3).repeat(300)
    queries = torch.cat([cloud(answers, 100, seed=2), cloud(answers, 2, seed=3)], 1)

    def accuracy(blend):
        return float((blend.head.scores(queries).argmax(1) == answers).float().mean())

    assert accuracy(after_tuning(blend, WIDTH)) > accuracy(favouring_prototypes(blend)) + 0.05
