"""What users stored with a release keeps opening."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, Predictor, Run
from tests.formats.runs import assert_resumes, score_on

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore:the run is unfinished")
EXPECTED = json.loads((HERE / "v1/expected.json").read_text())


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A copy of the folders of format version 1. The run was stopped half-way."""
    monkeypatch.chdir(shutil.copytree(HERE / "v1", tmp_path / "v1"))


def test_a_version_1_model_gives_the_same_predictions(saved):
    probabilities = FewShotClassifier.load("model").predict_proba(EXPECTED["texts"])
    assert probabilities.tolist() == [pytest.approx(r, abs=1e-4) for r in EXPECTED["probabilities"]]


def test_a_whitened_version_1_model_is_kept_whole_through_saving_and_adding(saved):
    expected = json.loads(Path("whitened.json").read_text())
    texts, added = expected["texts"], expected["added"]
    before = json.loads(Path("whitened/examples.json").read_text())
    for _ in ("as version 1", "saved in today's format"):
        with FewShotClassifier.editing("whitened") as classifier:
            found = classifier.predict_proba(texts)
        np.testing.assert_allclose(found, expected["probabilities"], atol=1e-4)
        assert classifier.predictor_.head.whitening is not None
        assert list(classifier.predictor_.examples.texts) == before["examples"]["texts"]
        held_out = classifier.predictor_.examples.held_out
        assert [[*labels, *chances] for labels, *chances in held_out] == before["opinions"]
        assert classifier.descriptions == {"class1": "w23 w24"}
        assert not Path("whitened/examples.json").exists()
    # Adding fits today's head, so the probabilities change.
    model = classifier.add(added["texts"], added["labels"]).predictor_
    assert list(model.examples.texts) == before["examples"]["texts"] + added["texts"]
    assert model.predict(texts[1:7:2]) == ["class0", "class1", "class2"]
    assert model.predict(added["texts"]) == added["labels"]


@pytest.mark.parametrize("name", ["none", "several-labels", "distilled"])
def test_a_version_2_model_gives_the_same_predictions(name):
    expected = json.loads((HERE / "v2/expected.json").read_text())
    found = Predictor.load(HERE / "v2" / f"{name}.zip").predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


def test_the_export_of_release_0_1_gives_the_same_predictions_also_when_saved_again(saved):
    Predictor.load("exported").save("again.zip")
    for place in ("exported", "again.zip"):
        found = Predictor.load(place).predict_proba(["w20", "w25 w1"])
        expected = [[0.328456, 0.409630, 0.261915], [0.066961, 0.886187, 0.046852]]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_version_1_run_gives_the_same_score_and_resumes(saved):
    with pytest.warns(match="unfinished, at step 10 of 20"):
        Run("run").test()
    score = score_on(Run("run"), "test-episodes.json")
    assert score == pytest.approx(EXPECTED["score"], abs=1e-4)
    assert_resumes("run")


def use(folder):
    if folder != "run":
        return FewShotClassifier.load(folder)
    return Run(folder).test(), Run(folder).metrics(), Run(folder, which="last").weights()


@pytest.mark.parametrize("folder", ["run", "model"])
def test_a_newer_format_is_refused(saved, folder):
    manifest = Path(folder, f"{folder}.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        use(folder)


def test_a_model_cannot_ask_for_an_encoder_from_the_hub(saved):
    manifest = Path("model/encoder/encoder.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"hub_name": "no/such"}))
    with pytest.raises(InputError, match="a model holds its own"):
        use("model")


def test_one_changed_byte_of_a_weight_is_noticed(saved):
    file = Path("model/encoder.safetensors")
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match=r"encoder\.safetensors is damaged"):
        use("model")


@pytest.mark.parametrize("damage", ["cut", "missing", "link"])
@pytest.mark.parametrize("folder", ["run", "model", "today"])
def test_a_damaged_or_missing_file_or_a_link_out_of_the_folder_is_named(saved, folder, damage):
    Predictor.load("model").save("today")
    for file in [path for path in Path(folder).rglob("*") if path.is_file()]:
        whole = file.rename("outside").read_bytes()
        if damage == "cut":
            file.write_bytes(whole[: len(whole) // 2] + b"\n")
        elif damage == "link":
            file.symlink_to(Path("outside").resolve())
        with pytest.raises(InputError, match=file.name):
            use(folder)
        Path("outside").replace(file)


def test_a_model_is_never_judged_by_fitting_another_kind(saved):
    assert FewShotClassifier.load("model").head == "prototypes"
    distilled = FewShotClassifier.load(HERE / "v2/distilled.zip")
    with pytest.raises(InputError, match="teacher"):
        distilled.cross_validate()
