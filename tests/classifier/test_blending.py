from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from metacl.classifier import EmbeddedTask
from metacl.classifier.heads.blending import fit_blend
from metacl.classifier.heads.temperature import likeliest_temperature
from metacl.classifier.start import Start
from metacl.labels import OneLabel
from metacl.learners.blend import blend
from metacl.learners.blend.gate import Part, Role, measure
from metacl.numerics import softmax, unit_length
from metacl.prediction import Evaluation, Examples
from metacl.reading.chunks import Chunking

PARTS = [Part(slice(None), Role.FIRST_ENCODER)]
GATE = Start.open("general").gate


def clouds(sizes, noise, seed=0, width=64):
    centres = np.random.default_rng(99).normal(size=(len(sizes), width))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = centres[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), width))
    return unit_length(points).astype(np.float32), labels


def task_of(points, labels, texts=None, space=OneLabel, **more):
    """A task whose embeddings have one part. `labels` are class numbers, or tuples of them."""
    labels = [own if isinstance(own, tuple) else (int(own),) for own in labels]
    examples = Examples.of(texts or list(map(str, range(len(points)))), labels, points)
    embedder = SimpleNamespace(encoder=SimpleNamespace(size=points.shape[1]))
    return EmbeddedTask(
        space(tuple(sorted(examples.classes))),
        embedder,
        Chunking(),
        examples,
        Examples.of([], [], points[:0]),
        None,
        GATE,
        {"class_shares": "equal"},
        **more,
    )


def blend_of(points, labels, texts=None, untuned=None):
    before = None if untuned is None else task_of(untuned, labels)
    return fit_blend(task_of(points, labels, texts, untuned=before))


def judged(fitted, points, labels):
    chances = softmax(fitted.calibration.logits(fitted.head.scores(points)))
    space, truths = OneLabel(tuple(range(chances.shape[1]))), [(own,) for own in labels.tolist()]
    return Evaluation.of(space, [""] * len(points), truths, [chances])


@pytest.mark.parametrize("most_neighbours", [1000, 10])
def test_the_saved_head_scores_as_the_learner_does(monkeypatch, most_neighbours):
    monkeypatch.setattr(blend, "_MOST_NEIGHBOURS", most_neighbours)
    (points, labels), (queries, _) = clouds([3, 5, 9], 2), clouds([4] * 3, 2, seed=1)
    rows, ids = torch.tensor(points), torch.tensor(labels)
    support = blend.CentredSupport.of(rows, ids, rows[:0], ids[:0], 3)
    expected = GATE(support, PARTS, measure(support, PARTS)).head.scores(torch.tensor(queries))
    np.testing.assert_allclose(blend_of(points, labels).head.scores(queries), expected, atol=1e-4)


def test_rows_given_twice_count_once():
    points, labels = clouds([4] * 5, 3)
    texts = list(map(str, range(20)))
    once = blend_of(points, labels, texts)
    twice = blend_of(np.tile(points, (2, 1)), np.tile(labels, 2), texts * 2)
    assert (twice.head.scores(points) == once.head.scores(points)).all()
    assert twice.calibration == once.calibration
    assert list(twice.held_out.values()) == list(once.held_out.values()) * 2


@pytest.mark.parametrize("per_class", [5, 100])
def test_held_out_predictions_do_not_overstate_the_accuracy(per_class):
    points, labels = clouds([per_class] * 10, 8)
    fitted = blend_of(points, labels)
    claimed = np.mean([each.labels[0] for each in fitted.held_out.values()] == labels)
    assert claimed < judged(fitted, *clouds([200] * 10, 8, seed=1)).accuracy + 0.04


def test_confidence_is_honest_and_one_huge_class_swamps_no_other():
    fitted = blend_of(*clouds([30] * 9 + [900], 4))
    result = judged(fitted, *clouds([200] * 10, 4, seed=1))
    assert result.calibration_error < 0.08
    assert min(each["precision"] for each in result.classes) > 0.35


def test_a_tuned_encoder_is_judged_by_its_embeddings_from_before():
    (before, labels), (after, _) = clouds([10] * 6, 5), clouds([10] * 6, 0.5)
    tuned, untuned = blend_of(after, labels, untuned=before), blend_of(before, labels)
    assert 1.05 < tuned.calibration.temperature / untuned.calibration.temperature < 1.5
    for row, (answer, *chances) in tuned.held_out.items():
        assert answer == untuned.held_out[row].labels
        assert chances == pytest.approx(untuned.held_out[row][1:], abs=1e-3)
    assert tuned.head.tuning_shift[0, 0] > 1


def test_after_tuning_the_regression_weighs_less_among_many_classes():
    def kept(ways):
        points, labels = clouds([4] * ways, 2)
        tuned, untuned = blend_of(points, labels, untuned=points), blend_of(points, labels)
        return tuned.head.score_weights[0] / untuned.head.score_weights[0]

    assert [kept(5), kept(50)] == pytest.approx([0.35, 0.1], rel=1e-4)


@pytest.mark.parametrize("true_temperature", [0.5, 2.5])
def test_many_rows_give_the_true_temperature(true_temperature):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(8000, 4))
    labels = (logits / true_temperature + random.gumbel(size=logits.shape)).argmax(1)
    found = likeliest_temperature(logits, labels, np.ones(len(labels)))
    assert found == pytest.approx(true_temperature, rel=0.05)


def test_a_few_rows_that_are_all_right_do_not_make_a_head_certain():
    def confidence(rows):
        logits, labels = np.tile([1.0, 0.0], (rows, 1)), np.zeros(rows, dtype=int)
        return softmax(logits[0] / likeliest_temperature(logits, labels, np.ones(rows)))[0]

    assert 0.7 < confidence(16) < 0.8 < 0.99 < confidence(4000)


def test_the_mislabelled_row_is_the_one_contradicted():
    points, labels = clouds([6] * 3, 0.2)
    labels[4], labels[-1] = 2, 3
    *predictions, only_of_its_class = blend_of(points, labels).held_out.values()
    assert only_of_its_class is None
    answers = [each.labels[0] for each in predictions]
    assert [row for row, answer in enumerate(answers) if answer not in (labels[row], 3)] == [4]


@pytest.mark.parametrize("sizes", [[176, 24], [100, 60, 25, 15]], ids=str)
def test_with_training_shares_the_rarest_class_is_predicted_as_often_as_it_occurs(sizes):
    queries, truths = clouds([10 * size for size in sizes], 4, seed=50)
    counts = []
    for seed in range(8):
        task = replace(task_of(*clouds(sizes, 4, seed)), settings={"class_shares": "training"})
        fitted = fit_blend(task)
        predicted = fitted.calibration.logits(fitted.head.scores(queries)).argmax(1)
        counts.append(np.sum(predicted == truths[-1]))
    assert np.mean(counts) == pytest.approx(10 * sizes[-1], rel=0.15)
