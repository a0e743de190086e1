"""The page beside a saved model, which other commands change too."""

import json
import shutil
from pathlib import Path

import pytest
from threadpoolctl import ThreadpoolController

from metacl import FewShotClassifier, Predictor
from metacl.text import Source
from tests import toys
from tests.labelling.sittings import Tab, sitting

pytestmark = pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
A, B, C, D, E = TEXTS = [f"w2{n} w3{n} w4{n}" for n in range(5)]


@pytest.fixture
def file(tmp_path):
    rows = ([f"T{number}", text] for number, text in enumerate(TEXTS))
    return toys.write_table(tmp_path / "export.csv", rows, ["id", "text"])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def changes(tab):
    status = tab.get()["training"]
    return status["changed_rows"], status["changed_classes"]


def test_what_other_commands_put_into_the_model_is_kept(file, bert):
    folder = file.parent / "model"
    FewShotClassifier(bert, steps=0, max_length=20).fit([A, "w1"], ["x", "y"]).save(folder)
    with sitting(file, bert) as (session, url):
        tab = Tab(url)
        tab.label(B, "y")
        with FewShotClassifier.editing(folder) as classifier:
            classifier.add(["w2"], ["z"])
        tab.train(session)
    model = Predictor.load(folder)
    assert dict(model.examples) == {A: ("x",), "w1": ("y",), B: ("y",), "w2": ("z",)}
    assert model.settings["max_length"] == 20


def test_edits_of_the_model_are_not_undone_and_a_new_model_loses_no_label(file, bert):
    folder, rows = file.parent / "model", {A: "x", B: "x", C: "y", D: "gone", "w1": "y"}
    classifier = FewShotClassifier(bert, steps=0, descriptions={"x": "w20"})
    classifier.fit(list(rows), list(rows.values())).edit(relabel={B: "y"}).save(folder)
    with sitting(toys.write_table(file, rows.items()), bert) as (_, url):
        assert Tab(url).labels()[B] == ["y"]
    classifier.edit(rename={"x": "z"}, remove=["gone"], remove_examples=["w1"]).save(folder)
    with sitting(file, bert) as (_, url):
        assert Tab(url).labels() == {A: ["z"], B: ["y"], C: ["y"]}
        assert Tab(url).counts() == {"y": 2, "z": 1}
    classifier.fit(["w2", "w3"], ["x", "y"]).save(folder)
    with sitting(file, bert) as (_, url):
        assert Tab(url).labels().keys() == {A, B, C, "w2", "w3"}


def test_ids_sources_and_weights_survive_training(file, folder, bert):
    texts, sources = ["w1", A, B, B.upper(), C, "w2"], [Source("old.csv", n) for n in range(6)]
    classifier = FewShotClassifier(bert, steps=0)
    classifier.fit(texts, [1, 1, 2, 1, 2, 2], sources=sources, sample_weight=[1, 3, 1, 1, 2, 1])
    classifier.edit(remove_examples=["w1", "w2"]).save(folder)
    before = Predictor.load(folder).examples
    with sitting(file, bert) as (session, url):
        tab = Tab(url)
        tab.correct(A, "2")
        tab.label(E, "1")
        tab.train(session)
        assert changes(tab) == (0, 0)
    model = Predictor.load(folder)
    after = model.examples
    assert (after.texts, after.ids) == ((A, B, B.upper(), C, E), (1, 2, 3, 4, 6))
    assert after.sources == (*sources[1:5], Source("export.csv", 6, "T4"))
    assert after.weights == pytest.approx([*before.weights, 1])
    assert list(after.labels) == [(2,), (2,), (1,), (2,), (1,)]


def test_a_correction_in_the_page_and_a_renaming_of_the_model_are_both_kept(file, folder, bert):
    FewShotClassifier(bert, steps=0).fit([A, B, C], ["x", "x", "y"]).save(folder)
    with sitting(file, bert) as (session, url):
        tab = Tab(url)
        tab.correct(A, "y")
        tab.label(D, "x")
        with FewShotClassifier.editing(folder) as classifier:
            classifier.edit(rename={"x": "z"})
        assert {each["name"] for each in tab.post("try", text=B)["ranking"]} == {"y", "z"}
        assert (tab.counts(), changes(tab)) == ({"y": 2, "z": 2}, (2, 0))
        tab.train(session)
        assert tab.labels() == {A: ["y"], B: ["z"], C: ["y"], D: ["z"]}
    assert Predictor.load(folder).label_space.classes == ("y", "z")


def test_classes_without_examples_are_trained_and_count_as_changes(file, folder, bert):
    FewShotClassifier(bert, classes=["lost card"], steps=0).fit([A, C], ["x", "y"]).save(folder)
    with sitting(file, bert, {"late parcel": "", "P17": ""}) as (session, url):
        tab = Tab(url)
        tab.edit("lost card", "stolen card")
        status = tab.train(session)
        assert (status["only_named"], status["left_out"]) == (
            ["late parcel", "stolen card"],
            ["P17"],
        )
        assert Predictor.load(folder).label_space.classes == (
            "late parcel",
            "stolen card",
            "x",
            "y",
        )
        assert changes(tab) == (0, 0)
        tab.edit("x", description="w20")
        tab.post("make-class", name="refund")
        assert changes(tab) == (0, 2)
        assert tab.post("several-labels", wanted=True)["training"]["changed_label_space"]


def test_labelling_goes_on_when_the_model_is_damaged_or_removed(file, folder, bert):
    FewShotClassifier(bert, steps=0).fit([A, C], ["x", "y"]).save(folder)
    with sitting(file, bert) as (_, url):
        tab = Tab(url)
        (folder / "model.json").write_text("{")
        assert "model.json" in tab.label(B, "x")["training"]["failure"]
        shutil.rmtree(folder)
        assert not tab.get()["training"]["has_model"]
        assert tab.labels() == {A: ["x"], B: ["x"], C: ["y"]}


def test_a_sitting_of_the_last_release_goes_on(tmp_path, bert):
    stored = Path(__file__).parents[1] / "formats/v2"
    shutil.unpack_archive(stored / "saved.zip", tmp_path)
    answers = json.loads((stored / "saved.json").read_text())["labelling"]["answers"]
    expected = {text: labels for text, labels in answers.items() if labels is not None}
    with sitting(tmp_path / "labelling/rows.csv", bert) as (session, url):
        tab = Tab(url)
        assert tab.labels() == expected
        tab.train(session)
    examples = Predictor.load(tmp_path / "labelling/model").examples
    assert {text: list(labels) for text, labels in examples} == expected


def test_numpy_has_one_thread_only_while_the_page_runs(file, bert):
    blas = ThreadpoolController().select(prefix="libscipy_openblas")
    if not len(blas):
        pytest.skip("this NumPy has another BLAS")
    with blas.limit(limits=2):
        with sitting(file, bert):
            assert {each["num_threads"] for each in blas.info()} == {1}
        assert {each["num_threads"] for each in blas.info()} == {2}
