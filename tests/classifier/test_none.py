"""None of these."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict, cross_val_score

from metacl import FewShotClassifier, InputError, Predictor
from metacl.classifier.heads.familiarity import estimated_none_share
from metacl.data import load_benchmark
from metacl.errors import MetaclWarning
from metacl.numerics import log_odds, sigmoid
from metacl.prediction.heads.none_head import NoneHead
from tests import toys

ROWS = list(toys.corpus(classes=3, per_class=5))
STRAYS = ["w70 w71 w72", "w73 w74", "w75 w71 w76"]
UNRELATED = [
    "What is the capital of Peru?",
    "Play some jazz in the kitchen",
    "My tomato plants have yellow leaves",
    "Who won the match last night?",
]


def test_the_chance_of_none_is_a_logistic_function_of_hand_computed_cosines():
    rows = np.array([[1.0, 0], [0, 1]])
    head = NoneHead(
        centre=np.array([1.0, 1]),
        parts=np.ones((2, 1)),
        part_scales=np.ones(1),
        examples=rows[:1],
        prototypes=rows,
        background=-rows,
        weights=np.array([1.0, 2, 3, 4, 5]),
        bias=np.array(-1.0),
    )
    text = np.array([[4.0, 5]])  # (0.6, 0.8) once centred
    assert head.cosines(text)[0] == pytest.approx([0.6, 0.8, 0.7, -0.6, 0])
    assert head.chances(text) == pytest.approx(1 / (1 + np.exp(-0.9)))


def test_unrelated_texts_get_none_with_no_example_of_it():
    train, test = load_benchmark("demo").test.draw(5, seed=0)
    classifier = FewShotClassifier(preset="instant", allow_none=True).fit(train.texts, train.labels)
    assert classifier.predict(UNRELATED).tolist() == [None] * 4
    chances = classifier.predict_proba([*test.texts[::3], *UNRELATED])[:, -1]
    # The head was learned where two fifths are none, which has six times the odds of a tenth.
    as_learned = sigmoid(log_odds(chances) + np.log(6))
    assert np.median(as_learned[:-4]) < 0.5 < as_learned[-4:].min()
    assert classifier.classes_[-1] is None
    assert classifier.predict_proba(UNRELATED).sum(1) == pytest.approx(1)


@pytest.mark.parametrize("head", ["blend", "prototypes"])
def test_examples_of_none_are_no_class_and_are_kept_through_saving_and_adding(bert, tmp_path, head):
    texts, labels = map(list, zip(*ROWS, strict=True))
    settings = {"head": head, "steps": 2, "precision": "fp32"}
    marked = FewShotClassifier(bert, none_label="other", **settings)
    marked.fit(texts + STRAYS, labels + ["other"] * 3).save(tmp_path / "model")
    by_none = FewShotClassifier(bert, allow_none=True, **settings)
    by_none.fit(texts + STRAYS, labels + [None] * 3)
    opened = FewShotClassifier.load(tmp_path / "model")
    assert opened.classes_.tolist() == ["class0", "class1", "class2", "other"]
    np.testing.assert_array_equal(opened.predict_proba(STRAYS), by_none.predict_proba(STRAYS))
    before = opened.predict_proba(["w60 w61"])[0, -1]
    assert opened.add(["w60 w61"], ["other"]).predict_proba(["w60 w61"])[0, -1] > before
    assert opened.predictor_.examples.labels.count(()) == 4


@pytest.mark.filterwarnings("ignore:the labels are the numbers", "ignore:.*are empty")
def test_scikit_learn_gets_the_label_for_none_back(bert):
    texts, labels = map(list, zip(*ROWS, *((text, "away") for text in STRAYS), strict=True))
    classifier = FewShotClassifier(bert, none_label="away", none_share=0.9, steps=0)
    answers = classifier.fit(texts, labels).predict([*texts, ""]).tolist()
    assert classifier.classes_.tolist() == sorted(set(labels))
    likeliest = classifier.classes_[classifier.predict_proba(texts).argmax(1)].tolist()
    assert answers == [*likeliest, None] and "away" in answers

    for scoring in ("f1_macro", "neg_log_loss"):
        assert np.isfinite(cross_val_score(classifier, texts, labels, cv=2, scoring=scoring)).all()
    answers = cross_val_predict(classifier, texts, labels, cv=2)
    chances = cross_val_predict(classifier, texts, labels, cv=2, method="predict_proba")
    assert chances.shape == (len(texts), 4)
    classifier.set_params(classes=["class0", "class1", "class2"])
    chances = cross_val_predict(classifier, texts, labels, cv=2, method="predict_proba")
    assert (np.unique(labels)[chances.argmax(1)] == answers).all()


def test_the_share_of_none_multiplies_its_odds(bert):
    def odds(**settings):
        classifier = FewShotClassifier(bert, steps=0, precision="fp32", **settings)
        none = classifier.fit(*zip(*ROWS, strict=True)).predict_proba(STRAYS)
        return none[:, -1] / (1 - none[:, -1])

    usual = odds(allow_none=True)
    np.testing.assert_allclose(odds(none_share=0.5) / usual, 9, rtol=1e-4)
    with pytest.raises(InputError, match="between 0 and 1"):
        odds(none_share=5)


@pytest.mark.parametrize("share", [0.02, 0.2, 0.5])
def test_the_share_of_none_is_estimated_from_calibrated_probabilities(share):
    rng = np.random.default_rng(0)
    # A value is normal, with a mean of 1.5 for none and -1.5 otherwise.
    values = rng.normal(np.where(rng.random(5000) < share, 1.5, -1.5))
    chances = sigmoid(3 * values + np.log(0.4 / 0.6))
    assert estimated_none_share(chances) == pytest.approx(share, abs=0.02)


def test_texts_that_are_only_unlike_the_examples_are_not_taken_for_none():
    # Ten clear texts count twice, and the usual share adds 2 of 20.
    assert estimated_none_share(np.repeat([0.6, 0.95], [970, 10])) == pytest.approx(22 / 1000)
    assert estimated_none_share(np.empty(0)) == pytest.approx(0.1)


def test_one_class_against_everything_else(bert):
    classifier = FewShotClassifier(bert, allow_none=True).fit(["w1 w2", "w1 w3"], ["x", "x"])
    near, far = classifier.predict_proba(["w1 w2", "w60 w70"])[:, 0]
    assert near > far


def test_the_commands_read_and_write_none(cli, bert, tmp_path):
    train = toys.write_table(tmp_path / "train.csv", [*ROWS, *((text, "OOS") for text in STRAYS)])
    model = tmp_path / "model"
    assert cli("fit", train, "-o", model, "--encoder", bert, "--none-label", "oos").code == 0
    rows = list(csv.DictReader(io.StringIO(cli("predict", model, train).out)))
    answers = Predictor.load(model).predict([row["text"] for row in rows])
    assert [row["prediction"] or None for row in rows] == answers
    assert answers[-3] is None
    assert rows[-3]["none_probability"] == rows[-3]["confidence"]

    by_name = json.loads(cli("evaluate", model, train, "--json").out)
    assert [each["rows"] for each in by_name["classes"] if each["label"] is None] == [3]
    for mark, options in [("", []), ("junk", ["--none-label", "junk"])]:
        file = toys.write_table(tmp_path / "test.csv", [*ROWS, *((text, mark) for text in STRAYS)])
        assert json.loads(cli("evaluate", model, file, "--json", *options).out) == by_name
    assert cli("report", model, "--data", train).code == 0
    page = Path(model, "report.html").read_text()
    assert "(none of these)" in page


def test_a_model_without_none_is_judged_on_such_rows_too(predictor):
    with pytest.warns(MetaclWarning, match="without --allow-none"):
        assert predictor.evaluate(["w70", "w71"], ["junk", "junk"], "junk").accuracy == 0
