"""Several labels a row."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score

from metacl import FewShotClassifier, InputError, Predictor
from metacl.classifier.heads.stacking import _Regression
from metacl.errors import MetaclWarning
from metacl.labels import SeveralLabels
from metacl.tables import read_rows
from tests import toys
from tests.classifier.test_blending import task_of

TEXTS, LABELS = toys.several_labels(60)
NAMES = ["a", "b", "c"]
MATRIX = np.array([[name in own for name in NAMES] for own in LABELS], dtype=int)


@pytest.fixture
def classifier(bert):
    return FewShotClassifier(bert, multi_label=True, steps=0, precision="fp32")


def test_it_learns_each_label_and_reports_scikit_learns_f1(classifier):
    texts, labels = toys.several_labels(80, seed=1)
    result = classifier.set_params(steps=5).fit(TEXTS, LABELS).evaluate(texts, labels)
    space = classifier.predictor_.label_space
    truths, answers = space.indicators(labels), space.indicators(classifier.predict(texts))
    assert result.micro_f1 == pytest.approx(f1_score(truths, answers, average="micro"))
    assert result.macro_f1 == pytest.approx(f1_score(truths, answers, average="macro"))
    assert result.micro_f1 > 0.8
    assert classifier.score(texts, labels) == result.accuracy


def test_every_form_of_labels_gives_the_same_model(classifier):
    expected = classifier.fit(TEXTS, LABELS).predict_proba(TEXTS)
    for labels in [
        [";".join(own) or [] for own in LABELS],
        [set(own) for own in LABELS],
        pd.Series(LABELS),
        MATRIX,
        MATRIX.tolist(),
        sparse.csr_matrix(MATRIX),
        pd.DataFrame(MATRIX, columns=NAMES),
    ]:
        np.testing.assert_allclose(classifier.fit(TEXTS, labels).predict_proba(TEXTS), expected)
    assert classifier.predict(TEXTS).tolist() == (expected >= 0.5).astype(int).tolist()
    assert cross_val_score(classifier, TEXTS, MATRIX, cv=2, scoring="f1_micro").mean() > 0.6


def test_without_the_flag_the_message_names_it(bert):
    for labels in (LABELS, MATRIX):
        with pytest.raises(InputError, match="multi_label"):
            FewShotClassifier(bert).fit(TEXTS, labels)


def test_held_out_scores_equal_fitting_without_the_row():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(12, 5)), rng.integers(2, size=(12, 3)).astype(float)
    weights, labels = rng.integers(1, 4, 12) / 2, [tuple(np.flatnonzero(row)) for row in targets]
    task = task_of(points, labels, space=SeveralLabels)
    whole = _Regression(replace(task, examples=replace(task.examples, weights=tuple(weights))))
    others = Ridge(0.3).fit(points[1:] * whole.scales, targets[1:], weights[1:])
    expected = others.predict(points[:1] * whole.scales)[0]
    assert whole.held_out_features()[0, :, 0] == pytest.approx(expected)


@pytest.mark.parametrize("reopened", [False, True])
def test_a_matrix_keeps_its_order_of_columns_through_every_change(classifier, tmp_path, reopened):
    classifier.set_params(classes=["c", "a", "b"]).fit(TEXTS, MATRIX[:, [2, 0, 1]])
    if reopened:
        classifier.save(tmp_path / "model")
        classifier = FewShotClassifier.load(tmp_path / "model")
    classifier.add(["w40 w7", "w20 w7"], np.array([[1, 0, 0], [0, 1, 0]]))
    assert classifier.predictor_.examples.labels[-2:] == (("c",), ("a",))
    before = classifier.predict(TEXTS)
    classifier.edit(rename={"c": "b2"}).refit()
    assert classifier.classes_.tolist() == ["b2", "a", "b"]
    assert (classifier.predict(TEXTS) == before).mean() > 0.9
    classifier.add(["w50"], [["a0"]]).add(["w50 w7"], np.array([[0, 0, 0, 1]]))
    assert classifier.predictor_.examples.labels[-1] == ("a0",)


FILES = {
    "cells.csv": ("label", lambda own: [" ; ".join(own)]),
    "lists.csv": ("labels", lambda own: [json.dumps(own)]),
    "columns.csv": ("a,b,c", lambda own: [int(name in own) for name in NAMES]),
    "ticks.csv": ("a,b,c", lambda own: ["TRUE" if name in own else "" for name in NAMES]),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_through_the_commands(cli, bert, tmp_path, name):
    header, cells = FILES[name]
    rows = [[text, *cells(own)] for text, own in zip(TEXTS, LABELS, strict=True)]
    file = toys.write_table(tmp_path / name, rows, ["text", *header.split(",")])
    fit = ["fit", file, "--encoder", bert, "--preset", "instant", "-o"]
    assert "--multi-label" in cli(*fit, tmp_path / "plain").err
    model = tmp_path / "model"
    assert cli(*fit, model, "--multi-label").code == 0
    predictor = Predictor.load(model)
    assert list(map(list, predictor.examples.labels)) == LABELS
    written = csv.DictReader(io.StringIO(cli("predict", model, file, "--probabilities").out))
    answers = predictor.predict(TEXTS), predictor.predict_proba(TEXTS)
    for row, labels, chances in zip(written, *answers, strict=True):
        assert row["prediction"] == ";".join(labels)
        assert float(row["probability_b"]) == pytest.approx(chances[1], abs=1e-3)
    assert cli("evaluate", model, file).out.startswith("micro-F1")
    if name == "cells.csv":
        assert cli("report", model).code == cli("report", model, "--data", file).code == 0


def test_adding_and_editing_keep_several_labels(classifier):
    classifier.fit(TEXTS, LABELS).add(["w70 w71 w20"], [["new", "a"]])
    classifier.edit(merge=[["a", "b"]], remove=["c"])
    assert classifier.classes_.tolist() == ["a", "new"]
    expected = [("a",) if {"a", "b"} & set(own) else () for own in LABELS]
    assert list(classifier.predictor_.examples.labels) == [*expected, ("a", "new")]


def test_a_saved_model_can_be_edited(classifier, tmp_path):
    classifier.fit(TEXTS, LABELS).save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model")
    assert loaded.predictor_.examples.held_out == classifier.predictor_.examples.held_out
    assert loaded.edit(rename={"a": "z"}, remove_examples=[0]).classes_.tolist() == ["b", "c", "z"]


@pytest.mark.parametrize("is_frame", [False, True])
def test_a_matrix_keeps_the_order_of_its_columns(classifier, is_frame):
    classifier.set_params(class_names=False).fit(TEXTS, MATRIX)
    expected, score = classifier.predict_proba(TEXTS)[:, [2, 0, 1]], classifier.score(TEXTS, MATRIX)
    matrix, names = MATRIX[:, [2, 0, 1]], ["c", "a", "b"]
    classifier.set_params(classes=None if is_frame else names)
    classifier.fit(TEXTS, pd.DataFrame(matrix, columns=names) if is_frame else matrix)
    assert classifier.classes_.tolist() == names
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected)
    assert (classifier.predict(TEXTS) == (expected >= 0.5)).all()
    assert classifier.score(TEXTS, matrix) == classifier.evaluate(TEXTS, matrix).accuracy == score


@pytest.mark.parametrize(
    ("cell", "message", "count"),
    [("[]", "2 row(s) have an empty label", 5), ("None of these", "left out 2 row", 3)],
)
def test_empty_cells_are_never_taken_silently(cli, bert, tmp_path, cell, message, count):
    rows = [["w1", "a;b"], ["w2", "b"], ["w3", cell], ["w4", ""], ["w5", " "]]
    file = toys.write_table(tmp_path / "half.csv", rows)
    options = "--multi-label", "--encoder", bert, "--preset", "instant"
    result = cli("fit", file, "-o", tmp_path / "model", *options)
    assert message in result.err
    assert f"2 classes, {count} examples" in result.err


@pytest.mark.parametrize("kind", ["frame", "array", "lists"])
def test_the_order_of_the_columns_outlives_saving_adding_and_refitting(classifier, tmp_path, kind):
    matrix, names = MATRIX[:, [2, 0, 1]], ["c", "a", "b"]
    given = {"frame": pd.DataFrame(matrix, columns=names), "array": matrix, "lists": LABELS}[kind]
    classifier.set_params(classes=None if kind == "frame" else names).fit(TEXTS, given)
    classifier.add(["w1 w9"], [["a"]]).refit().save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model")
    assert loaded.classes_.tolist() == names
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert loaded.predict(TEXTS).shape == ((60,) if kind == "lists" else (60, 3))


@pytest.mark.parametrize("stray", ["n/a", "#REF!", "7"])
def test_a_stray_cell_in_a_labels_column_is_named(tmp_path, stray):
    def read(others):
        cells = ["1", "0", stray]
        lines = [f"w{row},{cell}{',1' * others}" for row, cell in enumerate(cells)]
        (tmp_path / "a.csv").write_text("\n".join(["text,a,b,c"[: 6 + 2 * others], *lines]))
        return read_rows(tmp_path / "a.csv", space=SeveralLabels())

    message = f"line 4: '{stray}' is not 0 or 1, so the column 'a'"
    with pytest.raises(InputError, match=message):
        read(others=1)
    with pytest.warns(MetaclWarning, match=message):
        assert [row.labels for row in read(others=2)] == [("b", "c")] * 3


def test_scikit_learn_scores_exactly_two_labels(bert):
    texts, labels = toys.several_labels(30)
    frame = pd.DataFrame({name: [name in own for own in labels] for name in "ba"})
    classifier = FewShotClassifier(bert, multi_label=True, steps=0).fit(texts, frame)
    expected = roc_auc_score(frame, classifier.predict_proba(texts))
    assert get_scorer("roc_auc")(classifier, texts, frame) == pytest.approx(expected)
    assert not hasattr(FewShotClassifier(), "decision_function")
