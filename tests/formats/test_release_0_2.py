"""What release 0.2 stored opens with the same results, and can still be changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from metacl import FewShotClassifier, Predictor, Run
from metacl.labelling.page.actions import Tab
from metacl.labelling.page.label_store import open_store
from metacl.labels import NOT_LABELLED
from tests import toys
from tests.formats.runs import assert_resumes, score_on

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "v2/saved.json").read_text())
FITTED = ["default", "allow-none", "multi-label", "prototypes"]


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    shutil.unpack_archive(HERE / "v2/saved.zip", tmp_path / "saved")
    monkeypatch.chdir(tmp_path / "saved")


def as_list(label):
    """A row's classes, whether it has none, one or several."""
    return [] if label is None else [label] if isinstance(label, str) else sorted(label)


def rows_of(examples):
    return [(text, as_list(label)) for text, label in examples]


@pytest.mark.parametrize("name", [*FITTED, "export", "student"])
def test_a_model_predicts_the_same_before_and_after_it_is_saved_again(name):
    expected = EXPECTED[name]
    Predictor.load(name).save("again")
    for model in map(Predictor.load, (name, "again")):
        assert model.classes == expected["classes"]
        assert model.predict(EXPECTED["texts"]) == expected["labels"]
        assert rows_of(model.examples) == rows_of(expected["examples"])
        # int8 rounds differently from one processor to another.
        tolerance = 0.05 if name == "export" else 1e-4
        found = model.predict_proba(EXPECTED["texts"])
        np.testing.assert_allclose(found, expected["probabilities"], atol=tolerance)


@pytest.mark.parametrize("name", FITTED)
def test_a_model_takes_new_rows_and_edits(name, cli):
    before = rows_of(EXPECTED[name]["examples"])
    new = [(f"w70 w71 w{number}", "new") for number in range(6)]
    assert cli("add", name, toys.write_table(Path("new.csv"), new)).code == 0
    assert rows_of(Predictor.load(name).examples) == before + rows_of(new)

    first, second = EXPECTED[name]["classes"][:2]
    assert cli("edit", name, "--rename", f"{first}=renamed", "--remove-row", 0).code == 0
    model = Predictor.load(name)
    renamed = [
        (text, sorted("renamed" if label == first else label for label in labels))
        for text, labels in before[1:]
    ]
    assert rows_of(model.examples) == renamed + rows_of(new)
    assert list(model.examples.ids) == list(range(1, len(before) + len(new)))
    texts = ["w20 w1 w2", "w30 w1 w2"] if name == "multi-label" else ["w20 w21 w22", "w23 w24 w25"]
    answers = model.predict([*texts, "w70 w71 w1"])
    assert list(map(as_list, answers)) == [["renamed"], [second], ["new"]]


def test_an_edit_keeps_the_share_of_none_that_the_model_had():
    classifier = FewShotClassifier.load("allow-none").edit()
    expected = np.array(EXPECTED["allow-none"]["probabilities"])[:, -1]
    found = classifier.predict_proba(EXPECTED["texts"])[:, -1]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_label_store_keeps_its_answers_and_classes():
    with open_store(Path("labelling/model.labels.sqlite")) as store:
        answers = {
            answer.text: None if answer.labels is NOT_LABELLED else list(answer.labels)
            for answer in store.answers.values()
        }
        assert answers == EXPECTED["labelling"]["answers"]
        assert store.classes == EXPECTED["labelling"]["classes"]
        tab, before = Tab(store, "a new tab", text_of=str), (store.answers, store.classes)
        while step := tab.to_undo():
            tab.undo(step.id)
        assert (store.answers, store.classes) == ({}, {"class0": "w20 w21"})  # from --classes
        while step := tab.to_redo():
            tab.redo(step.id)
        assert (store.answers, store.classes) == before


def test_a_killed_run_gives_the_same_score_and_resumes(monkeypatch):
    monkeypatch.chdir("training")
    expected = EXPECTED["training"]
    with pytest.warns(match="unfinished"):
        Run("run").test()
    score = score_on(Run("run"), HERE / "v2/test-episodes.json")
    assert score == pytest.approx(expected["score"], abs=1e-4)
    assert_resumes("run")
