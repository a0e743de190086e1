from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from metacl.export.traced import traced
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from metacl.classifier import Evaluation, FewShotClassifier
from metacl.classifier.fitting import calibrate, second_opinions
from metacl.episodes import BatchSampler, Stage
from metacl.learners import PrototypeBank
from metacl.prediction import HEADS, LinearHead, PrototypeHead, Temperature
from tests import toys
from tests.classifier.test_blending import blend_of


def clouds(classes, per_class, noise):
    centres = torch.randn(classes, 16, generator=torch.Generator().manual_seed(1))
    labels = torch.arange(classes).repeat(per_class)
    points = F.normalize(centres[labels] + noise * torch.randn(len(labels), 16))
    return points.numpy(), labels.numpy()


def test_a_score_is_two_thirds_the_prototypes_cosine_and_one_third_the_nearest_examples():
    head = PrototypeHead.fit(
        torch.tensor([[1.0, 0], [0, 1], [-1, 0], [-1, 0]]), torch.tensor([0, 0, 1, 1])
    )
    scores = head.scores(torch.tensor([[1.0, 0]]))[0]
    assert scores.tolist() == pytest.approx([2 / 3 * 0.5**0.5 + 1 / 3, -1])


def test_holding_a_row_out_equals_fitting_without_it():
    points, labels = clouds(3, 3, 1.0)
    held_out = PrototypeHead.fit(points, labels).held_out_scores(points, labels, np.arange(9))
    for row in range(9):
        rest = np.arange(9) != row
        without = replace(PrototypeHead.fit(points[rest], labels[rest]), class_weights=np.ones(3))
        expected = without.scores(points[[row]])[0]
        np.testing.assert_allclose(held_out[row], expected, atol=1e-6)


def test_many_examples_teach_the_head_to_ignore_what_varies_within_a_class():
    noise = torch.tensor([8.0] * 2 + [1.0] * 14)
    (points, labels), (test, truths) = clouds(4, 200, noise), clouds(4, 500, noise)
    plain = PrototypeHead(np.eye(4)[labels].T @ points, np.ones(4))
    before, after = (
        (head.scores(test).argmax(1) == truths).mean()
        for head in (plain, PrototypeHead.fit(points, labels))
    )
    assert after > before + 0.05


@pytest.mark.parametrize("noise", [1.0, 2.0, 4.0])
def test_confidence_matches_accuracy_on_new_rows(noise):
    (points, labels), (test, truths) = clouds(20, 150, noise), clouds(20, 200, noise)
    cosines = PrototypeHead.fit(points, labels).scores(test)
    probabilities = Temperature(calibrate(points, points, labels, range(3000))).probabilities(
        cosines
    )
    assert abs(probabilities.max(1).mean() - (probabilities.argmax(1) == truths).mean()) < 0.04


def test_a_held_out_row_does_not_leak_through_the_whitening():
    points, labels = F.normalize(torch.randn(240, 48)).numpy(), np.arange(240) % 8
    assert PrototypeHead.fit(points, labels).whitening is not None
    guesses = [each.class_id for each in second_opinions(points, labels, range(240))]
    assert np.mean(guesses == labels) == pytest.approx(1 / 8, abs=0.05)


def test_copies_and_one_huge_class_do_not_move_the_prototypes_confidence(bert):
    def temperature(texts, labels):
        classifier = FewShotClassifier(bert, head="prototypes", steps=0, precision="fp32")
        return classifier.fit(texts, labels).model_.temperature

    corpus = toys.corpus(classes=6, per_class=4)
    once = temperature(corpus.texts, corpus.labels)
    assert temperature(corpus.texts * 2, corpus.labels * 2) == pytest.approx(once)
    points, labels = clouds(20, 1, 1.0)
    others = F.normalize(torch.randn(1500, 16)).numpy()
    points, labels = np.concatenate([points, others]), np.concatenate([labels, [20] * 1500])
    assert calibrate(points, points, labels, range(1520)) == pytest.approx(0.07, rel=0.35)


@pytest.mark.parametrize("per_class", [2, 40])
def test_the_exported_form_of_the_head_and_the_calibrator_equals_their_own(per_class):
    (points, labels), calibrator = clouds(4, per_class, 1.0), Temperature(0.1)
    heads = [PrototypeHead.fit(points, labels), blend_of(points, labels)[0]]
    heads.append(LinearHead(points[:4].T, np.arange(4, dtype=np.float32)))
    assert {head.kind for head in heads} == set(HEADS) - {"two-layer"}  # which is never exported
    for head in heads:
        exported = traced(calibrator, traced(head, torch.from_numpy(points)))
        np.testing.assert_allclose(
            exported, calibrator.probabilities(head.scores(points)), atol=1e-5
        )


def test_four_confusing_rows_do_not_flatten_the_confidence():
    points, labels = F.normalize(torch.eye(2).repeat(2, 1) + 0.1), torch.tensor([0, 0, 1, 1])
    assert calibrate(points, points, labels, range(4)) < 0.15


def test_rare_classes_are_not_swamped_by_common_ones():
    (points, labels), (test, truths) = clouds(20, 3, 1.0), clouds(20, 100, 1.0)
    kept = (labels < 10) | (np.arange(60) < 20)
    head = PrototypeHead.fit(points[kept], labels[kept])
    plain, fair = (
        (each.scores(test).argmax(1) == truths)[truths >= 10].mean()
        for each in (replace(head, class_weights=np.ones(20)), head)
    )
    assert fair > plain + 0.02


def test_the_mislabelled_row_is_the_one_contradicted():
    points, labels = clouds(3, 6, 0.2)
    labels[4], labels[-1] = 2, 3
    *opinions, only_of_its_class = second_opinions(points, labels, range(18))
    assert only_of_its_class is None
    doubted = [row for row, each in enumerate(opinions) if each.class_id not in (labels[row], 3)]
    assert (doubted, opinions[4].class_id) == ([4], 1)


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


def test_an_evaluation_by_hand():
    truths, predictions = list("aaabbc"), list("abbbbd")
    result = Evaluation.of(truths, predictions, [0.9, 0.9, 0.5, 0.5, 0.5, 1.0])
    assert result.accuracy == 0.5
    low, high = binomtest(3, 6).proportion_ci(method="wilson")
    assert result.ci95 == pytest.approx((high - low) / 2)
    assert result.macro_f1 == pytest.approx(f1_score(truths, predictions, average="macro"))
    gaps = np.array([2 / 3 - 0.5, 0.9 - 0.5, 1.0])
    assert result.calibration_error == pytest.approx(gaps @ [3, 2, 1] / 6)
    assert result.confusions[0] == {"label": "a", "predicted": "b", "rows": 2}
    b = {"label": "b", "precision": 0.5, "recall": 1, "f1": pytest.approx(2 / 3), "rows": 2}
    assert result.classes[-1] == b
