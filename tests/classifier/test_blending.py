import numpy as np
import pytest
import torch

from metacl.classifier.heads.blending import fit_blend
from metacl.classifier.start import Start
from metacl.learners.blend import blend
from metacl.learners.blend.gate import Part, Role, measure
from metacl.numerics import unit_length
from metacl.prediction import Evaluation, Examples, LabelSpace

PARTS = [Part(slice(None), Role.FIRST_ENCODER)]
GATE = Start.open("general").gate


def clouds(sizes, noise, seed=0, width=64):
    centres = np.random.default_rng(99).normal(size=(len(sizes), width))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = centres[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), width))
    return unit_length(points).astype(np.float32), labels


def blend_of(points, labels, texts=None, untuned=None):
    texts = texts or list(map(str, range(len(points))))
    examples, no_names = (
        Examples.of(texts, labels.tolist(), points),
        Examples.of([], [], points[:0]),
    )
    label_space = LabelSpace(tuple(range(labels.max() + 1)))
    return fit_blend(label_space, examples, no_names, PARTS, GATE, untuned, None)


def judged(fitted, points, labels):
    head, calibrator, _ = fitted
    chances = calibrator.probabilities(head.scores(points))
    return Evaluation.of(labels.tolist(), chances.argmax(1).tolist(), chances.max(1))


@pytest.mark.parametrize("most_neighbours", [1000, 10])
def test_the_saved_head_scores_as_the_learner_does(monkeypatch, most_neighbours):
    monkeypatch.setattr(blend, "_MOST_NEIGHBOURS", most_neighbours)
    (points, labels), (queries, _) = clouds([3, 5, 9], 2), clouds([4] * 3, 2, seed=1)
    rows, ids = torch.tensor(points), torch.tensor(labels)
    support = blend.CentredSupport.of(rows, ids, rows[:0], ids[:0], 3)
    expected = GATE(support, PARTS, measure(support, PARTS)).logits(torch.tensor(queries))
    np.testing.assert_allclose(blend_of(points, labels)[0].scores(queries), expected, atol=1e-4)


def test_rows_given_twice_count_once():
    points, labels = clouds([4] * 5, 3)
    texts = list(map(str, range(20)))
    once = blend_of(points, labels, texts)
    twice = blend_of(np.tile(points, (2, 1)), np.tile(labels, 2), texts * 2)
    assert (twice[0].scores(points) == once[0].scores(points)).all()
    assert (twice[1], twice[2]) == (once[1], once[2] * 2)


@pytest.mark.parametrize("per_class", [5, 100])
def test_held_out_predictions_do_not_overstate_the_accuracy(per_class):
    points, labels = clouds([per_class] * 10, 8)
    fitted = blend_of(points, labels)
    claimed = np.mean([each.label for each in fitted[2]] == labels)
    assert claimed < judged(fitted, *clouds([200] * 10, 8, seed=1)).accuracy + 0.04


def test_confidence_is_honest_and_one_huge_class_swamps_no_other():
    fitted = blend_of(*clouds([30] * 9 + [900], 4))
    result = judged(fitted, *clouds([200] * 10, 4, seed=1))
    assert result.calibration_error < 0.08
    assert min(each["precision"] for each in result.classes) > 0.35


def test_a_tuned_encoder_is_judged_by_its_embeddings_from_before():
    (before, labels), (after, _) = clouds([10] * 6, 5), clouds([10] * 6, 0.5)
    head, calibrator, held_out = blend_of(after, labels, untuned=before)
    _, untuned_calibrator, untuned_held_out = blend_of(before, labels)
    assert calibrator.temperature == pytest.approx(untuned_calibrator.temperature, rel=1e-3)
    np.testing.assert_allclose(held_out, untuned_held_out, atol=1e-3)
    assert head.inflation[0, 0] > 1
