"""`calibrate`, `compare` and `drift`, on a model that loads at once."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.errors import MetaclWarning
from metacl.labels import OneLabel, SeveralLabels
from metacl.prediction import Calibration, Examples
from metacl.prediction.heads import LinearHead
from metacl.traffic import calibrate, compare, drift
from metacl.traffic.changes import paired_interval
from tests import toys
from tests.conftest import optional


def traffic(rows, seed=0, high=0.5):
    """Texts of nine words, each of which is of the text's class seven times in ten."""
    rng = np.random.default_rng(seed)
    is_high = rng.random(rows) < high
    halves = is_high[:, None] ^ (rng.random((rows, 9)) < 0.3)
    words = 40 * halves + rng.integers(40, size=(rows, 9))
    texts = [" ".join(f"w{number}" for number in row) for row in words]
    return texts, np.where(is_high, "high", "low").tolist()


@pytest.fixture
def model(tmp_path):
    toys.table_predictor().save(tmp_path / "model")
    return tmp_path / "model"


def table(tmp_path, texts, labels=None):
    if labels is None:
        return toys.write_table(tmp_path / "texts.csv", [[text] for text in texts], ["text"])
    return toys.write_table(tmp_path / "rows.csv", zip(texts, labels, strict=True))


def test_every_way_to_predict_obeys_the_stored_threshold(cli, model, tmp_path):
    from metacl.serving import LiveModel, create_app

    printed = json.loads(cli("calibrate", model, table(tmp_path, *traffic(1000)), "--json").out)
    calibrated, (texts, labels) = Predictor.load(model), traffic(2000, seed=1)
    assert printed["threshold"] == calibrated.threshold
    answers = calibrated.predict(texts)
    pairs = [(a, b) for a, b in zip(answers, labels, strict=True) if a is not None]
    assert np.mean([a == b for a, b in pairs]) >= 0.95
    assert len(pairs) / 2000 == pytest.approx(printed["coverage"], abs=0.05)
    assert 0.5 < printed["coverage"] < 0.9
    assert calibrated.evaluate(texts, labels).calibration_error < 0.03
    assert toys.table_predictor().evaluate(texts, labels).calibration_error > 0.1

    rows = list(csv.DictReader(io.StringIO(cli("predict", model, table(tmp_path, texts)).out)))
    assert [row["prediction"] or None for row in rows] == answers
    assert [row["abstained"] == "True" for row in rows] == [each is None for each in answers]
    client = optional("fastapi.testclient").TestClient
    with client(create_app(LiveModel(model)), base_url="http://localhost") as http:
        served = http.post("/predict", json={"inputs": texts[:50]}).json()
    assert [each[0]["label"] for each in served] == answers[:50]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(30, [], "at least 15 more"), (60, ["--precision", "95"], "precision must be")],
)
def test_a_refusal_changes_nothing(cli, model, tmp_path, rows, options, message):
    before = (model / "model.json").read_bytes()
    assert message in cli("calibrate", model, table(tmp_path, *traffic(rows)), *options).refusal()
    assert (model / "model.json").read_bytes() == before


def test_a_model_that_is_too_often_wrong_promises_nothing():
    texts, labels = traffic(500)
    with pytest.raises(InputError, match="do not reach"):
        calibrate(toys.table_predictor(), texts, labels[::-1])


def test_the_share_of_none_is_set_to_the_traffics():
    with_none = replace(toys.table_predictor(), label_space=OneLabel(("low",), allow_none=True))
    texts, labels = traffic(1000, high=0.1)
    calibrated = calibrate(with_none, texts, [None if x == "high" else x for x in labels], 0)
    share = labels.count("high") / 1000
    assert calibrated.predict_proba(texts)[:, -1].mean() == pytest.approx(share, abs=0.005)
    assert calibrated.threshold == 0


@pytest.mark.parametrize("kind", [OneLabel, SeveralLabels])
def test_the_temperature_that_made_the_labels_is_found(kind):
    calibration = Calibration(0.4, np.array([-1.5, -0.5]))
    model = replace(toys.table_predictor(), label_space=kind(("low", "high")))
    texts = traffic(2000)[0]
    chances = replace(model, calibration=calibration).predict_proba(texts)
    holds = np.random.default_rng(1).random(chances.shape) < chances
    labels = [np.array(["low", "high"])[row].tolist() for row in holds]
    if kind is OneLabel:
        labels = np.where(holds[:, 0], "low", "high")
    too_sure = replace(model, calibration=replace(calibration, temperature=0.08))
    found = calibrate(too_sure, texts, labels, 0).calibration
    assert found.temperature == pytest.approx(0.4, rel=0.15)


def test_training_rows_show_nothing_and_a_change_drops_the_promise(predictor):
    with pytest.warns(MetaclWarning, match="trained on"), pytest.raises(InputError, match="more"):
        calibrate(predictor, predictor.examples.texts * 3, ["class0"] * 60)
    texts = toys.corpus(classes=4, per_class=15, seed=5).texts
    classifier = FewShotClassifier()
    classifier.predictor_ = calibrate(predictor, texts, predictor.predict(texts))
    assert classifier.predictor_.threshold > 0
    with pytest.warns(MetaclWarning, match="promise of 95.0% precision are dropped"):
        changed = classifier.add(["w70"], ["new"]).predictor_
    assert (changed.threshold, changed.promise, changed.traffic) == (0, None, None)


def test_compare_counts_the_rows_that_were_fixed_and_broken():
    old = toys.table_predictor()
    new = replace(old, head=LinearHead(np.eye(2), np.array([0, 0.6])))
    texts = ["w1 w2 w50", "w1 w2 w51", "w1 w2 w52", "w1", "", "w50", "w3 w4 w53"]
    result = compare(old, new, texts, ["high", "high", "low", "low", "low", "high", None])
    assert [row["row"] for row in result.changed] == [0, 1, 2, 6]
    assert (result.old_accuracy, result.new_accuracy, result.difference) == (0.6, 0.8, 0.2)
    assert result.interval == pytest.approx((-0.4068, 0.6925), abs=1e-3)
    assert [each["change"] for each in result.classes] == pytest.approx([0, 6 / 7 - 0.5])


def test_compare_does_not_judge_by_rows_that_only_one_model_was_trained_on():
    def trained_on(*texts):
        return replace(toys.table_predictor(), examples=Examples.of(texts, [("low",)] * len(texts)))

    old, new = trained_on("w1"), trained_on("w1", "w2")
    with pytest.warns(MetaclWarning, match="leaves out 1 row"):
        assert compare(old, new, ["w1", "W2", "w3"], ["low"] * 3).labelled_rows == 2
    with pytest.raises(InputError, match="trained on"):
        compare(old, new, ["w2"], ["low"])
    with pytest.warns(MetaclWarning, match="the new one has none"):
        compare(replace(old, threshold=0.9), old, ["w3"])


def test_the_paired_interval_covers_the_true_difference():
    draws = np.random.default_rng(0).multinomial(200, [0.06, 0.03, 0.91], size=2000)
    intervals = np.array([paired_interval(fixed, broken, 200) for fixed, broken, _ in draws])
    assert 0.94 < np.mean((intervals[:, 0] < 0.03) & (intervals[:, 1] > 0.03)) < 0.975


def test_compare_gates_a_deployment_and_the_report_draws_it(cli, model, tmp_path):
    worse, (texts, labels) = tmp_path / "worse", traffic(300)
    biased = Calibration(0.5, np.array([0, 1.5]))
    replace(toys.table_predictor(), calibration=biased).save(worse)
    file = table(tmp_path, [f"<b> {text}" for text in texts], labels)
    result = cli("compare", model, worse, file, "--json")
    assert result.err == ""
    assert (result.code, json.loads(result.out)["interval"][1] < 0) == (1, True)
    assert [cli("compare", old, model, file).code for old in (worse, model)] == [0, 0]
    unlabelled = json.loads(cli("compare", model, worse, table(tmp_path, texts), "--json").out)
    assert unlabelled["difference"] is None
    assert len(unlabelled["changed"]) == len(json.loads(result.out)["changed"])
    assert cli("report", model, worse, "--data", file, "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "The new model is worse." in page and "&lt;b&gt; w" in page


def test_drift_names_the_classes_that_moved_and_seldom_raises_a_false_alarm(cli, model, tmp_path):
    assert "calibrate" in cli("drift", model, table(tmp_path, ["w1"])).refusal()
    alarms = [
        drift(calibrate(toys.table_predictor(), *traffic(80, seed), 0), traffic(80, seed + 50)[0])
        for seed in range(40)
    ]
    assert sum(each.drifted for each in alarms) <= 4
    calibrate(toys.table_predictor(), *traffic(500)).save(model)
    moved = table(tmp_path, traffic(500, seed=1, high=0.7)[0])
    result = json.loads(cli("drift", model, moved, "--json").out)
    assert result["drifted"]
    shares = {each["label"]: each["now"] - each["before"] for each in result["classes"]}
    assert shares["high"] == pytest.approx(0.16, abs=0.07)


def test_copies_of_a_text_and_training_rows_are_no_drift():
    model = replace(toys.table_predictor(), examples=Examples.of(["w60"], [("high",)]))
    model = calibrate(model, ["w1"] * 300, ["low"] * 300, 0)
    with pytest.warns(MetaclWarning, match="trained on"):
        assert drift(model, ["w1", "w60"] * 300).p_value == 1
