"""Correcting a model, fitting it again, and judging it by folds."""

import json
import re

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.classifier.folds import cross_validate
from metacl.classifier.inputs.task import FitTask
from metacl.errors import MetaclWarning
from tests import toys

CORPUS = toys.corpus(classes=4, per_class=5)
TEXTS, LABELS = CORPUS.texts, CORPUS.labels


def labels_in(predictor):
    return [label for (label,) in predictor.examples.labels]


@pytest.fixture
def new(bert):
    return lambda **more: FewShotClassifier(bert, **{"steps": 0, "precision": "fp32"} | more)


@pytest.fixture
def model(new, tmp_path):
    new().fit(TEXTS, LABELS).save(tmp_path / "model")
    return tmp_path / "model"


def test_edits_equal_a_fit_on_the_changed_rows(new):
    edited = new().fit(TEXTS, LABELS)
    edited.edit(
        rename={"class0": "w20"},
        merge=[["class2", "class1"]],
        remove=["class3"],
        relabel={TEXTS[0].upper(): "class2", 5: "w20"},
        remove_examples=[1],
    )
    labels = ["class2", *["w20"] * 4, *["class2"] * 9]
    expected = new().fit([TEXTS[0], *TEXTS[2:15]], labels)
    np.testing.assert_allclose(
        edited.predict_proba(TEXTS), expected.predict_proba(TEXTS), atol=1e-4
    )
    assert edited.predictor_.examples.ids == (0, *range(2, 15))


@pytest.mark.parametrize("head", ["blend", "prototypes"])
def test_a_tuned_model_keeps_its_answers_under_new_names(new, head):
    classifier = new(head=head, steps=3, class_names=False).fit(TEXTS, LABELS)
    before = classifier.predict_proba(TEXTS)
    after = classifier.edit(rename={"class0": "class1", "class1": "class0"}).predict_proba(TEXTS)
    np.testing.assert_allclose(after[:, [1, 0, 2, 3]], before, atol=1e-4)


def test_adding_a_held_text_corrects_it_and_says_so(new):
    classifier = new().fit(TEXTS, LABELS)
    with pytest.warns(MetaclWarning, match="corrected the label of 1 .* 'class0' to 'class3'"):
        classifier.add([f" {TEXTS[0].upper()}", TEXTS[1], "w70"], ["class3", "class0", "class3"])
    assert labels_in(classifier.predictor_) == ["class3", *LABELS[1:], "class3"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rename": {"clas0": "x"}}, "did you mean 'class0'"),
        ({"rename": {"class0": "class1"}}, "merge"),
        ({"rename": {"class0": " "}}, "empty"),
        ({"merge": [["class0"]]}, "two classes or more"),
        ({"remove": ["class0", "class1", "class2"]}, "2 classes or more"),
        ({"relabel": {"w79": "class0"}}, "no example with the text"),
        ({"remove_examples": [99]}, "row id 99"),
    ],
)
def test_a_bad_edit_is_named_and_changes_nothing(model, change, message):
    before = (model / "model.json").read_bytes()
    with pytest.raises(InputError, match=message), FewShotClassifier.editing(model) as classifier:
        classifier.edit(**change)
    assert (model / "model.json").read_bytes() == before


def test_the_commands_edit_and_fit_again(cli, model, new, tmp_path):
    fixes = toys.write_table(tmp_path / "fixes.csv", [(TEXTS[0], "class3")])
    (tmp_path / "gone.txt").write_text(f"{TEXTS[1]}\n")
    assert cli("edit", model, "--rename", "class0=a=b, c", "--relabel", fixes).code == 0
    more = "--remove-examples", tmp_path / "gone.txt", "--remove-row", 2, "--relabel-row", "3=new"
    assert cli("edit", model, "--merge", "a=b, c,class1", "--remove", "class2", *more).code == 0
    examples = Predictor.load(model).examples
    labels = labels_in(Predictor.load(model))
    assert labels == ["class3", "new", *["a=b, c"] * 6, *["class3"] * 5]
    assert "say what to change" in cli("edit", model).refusal()

    assert cli("refit", model, "-o", tmp_path / "again").code == 0
    again, expected = Predictor.load(tmp_path / "again"), new().fit(examples.texts, labels)
    assert again.examples.ids == examples.ids
    np.testing.assert_allclose(again.predict_proba(TEXTS), expected.predict_proba(TEXTS), atol=1e-5)


def test_no_fold_is_fitted_on_a_copy_of_what_it_predicts(new):
    classifier = new().fit([*TEXTS, *map(str.upper, TEXTS), "w70"], [*LABELS, *LABELS, "lone"])
    seen = []

    def fit(task):
        seen.append({text.lower() for text in task.examples.texts})
        return classifier._trained(task)

    with pytest.warns(MetaclWarning, match="1 row.* only example"):
        result = cross_validate(FitTask.held_by(classifier.predictor_, "", True), 4, fit)
    assert result.rows == len(TEXTS)
    assert {sum(text not in fold for fold in seen) for text in TEXTS} == {1}


def test_folds_expose_labels_that_cannot_be_learned(cli, new, tmp_path):
    labels = np.random.default_rng(0).permutation(LABELS).tolist()
    new().fit(TEXTS, labels).save(model := tmp_path / "noise")
    on_itself = cli(
        "evaluate",
        model,
        toys.write_table(tmp_path / "t.csv", zip(TEXTS, labels, strict=True)),
        "--json",
    )
    assert "trained on 20 of these 20 rows" in on_itself.err
    by_folds = json.loads(cli("evaluate", model, "--folds", 3, "--json").out)
    assert by_folds["accuracy"] < 0.5 < json.loads(on_itself.out)["accuracy"]
    assert "either" in cli("evaluate", model).refusal()


def test_the_report_names_a_mislabelled_row_by_its_id_and_promises_nothing(cli, bert, tmp_path):
    rows = [(f"t{n}", f"w{20 + 10 * (n % 2)} " * 5 + f"w{n}", "ab"[n % 2]) for n in range(20)]
    rows[7] = (*rows[7][:2], "a")
    train = toys.write_table(tmp_path / "train.csv", rows, ["id", "text", "label"])
    cli("fit", train, "-o", model := tmp_path / "model", "--encoder", bert, "--preset", "instant")
    assert cli("report", model, "--data", train).code == 0
    page = (model / "report.html").read_text()
    suspects = re.findall(r'"row id">(\d+)\s+<td>(train.csv.*)', page)
    assert suspects == [("7", "train.csv, line 9, id t7")]
    assert "does better" not in page


@pytest.mark.parametrize(
    "settings", [{}, {"allow_none": True}, {"class_shares": "unlabelled"}, {"steps": 0}], ids=str
)
def test_an_edit_that_changes_nothing_keeps_the_probabilities(new, tmp_path, settings):
    others = toys.corpus(classes=4, per_class=20, seed=1).texts
    classifier = new(**{"steps": 2} | settings).fit(TEXTS, LABELS, unlabelled=others)
    classifier.save(tmp_path / "model")
    edited = FewShotClassifier.load(tmp_path / "model").edit().edit()
    expected = classifier.predict_proba(others)
    np.testing.assert_allclose(edited.predict_proba(others), expected, atol=1e-3)


def test_none_of_these_never_becomes_a_class(new):
    labels = ["none of these", "other", *LABELS[2:]]
    classifier = new(none_label="other").fit(TEXTS, labels).edit(relabel={2: "none of these"})
    assert classifier.predictor_.examples.labels[:4] == ((), (), (), ("class0",))
    for name in labels[:2]:
        with pytest.raises(InputError, match="means that no class fits"):
            classifier.edit(rename={"class1": name})
    with pytest.warns(MetaclWarning, match="--allow-none"):
        new().fit(TEXTS, labels)


def test_a_relabelling_that_makes_a_class_says_so(new):
    with pytest.warns(MetaclWarning, match="1 new class.*'calss1'"):
        new().fit(TEXTS, LABELS).edit(relabel={0: "calss1"})


def test_a_refit_can_allow_none(new):
    classifier = new().fit(TEXTS, LABELS).set_params(allow_none=True).refit()
    assert classifier.classes_[-1] is None


def test_the_first_examples_decide_how_long_texts_are_read(new):
    classifier = new(classes={"class0": "w20", "class1": "w23"}).fit().add(TEXTS, LABELS)
    fitted = new().fit(TEXTS, LABELS)
    finders = [each.predictor_.chunking.finder for each in (classifier, fitted)]
    assert finders[0].usual_size == finders[1].usual_size


def test_a_class_that_was_listed_is_still_trusted_in_an_edit(new):
    names = ["fees", "tax", "fees, tax"]
    labels = [[names[row % 3]] for row in range(len(TEXTS))]
    classifier = new(multi_label=True, classes=names).fit(TEXTS, labels)
    assert classifier.add(["w70"], [["tax"]]).classes_.tolist() == names


def test_numpys_numbers_name_classes_in_an_edit(new, tmp_path):
    classifier = new().fit(TEXTS, np.repeat([1, 2, 3, 4], 5))
    classifier.edit(merge=[classifier.classes_[:2]]).save(tmp_path / "model")
    assert Predictor.load(tmp_path / "model").classes == [1, 3, 4]


def test_an_edit_of_a_fine_tuned_model_keeps_the_strength_of_its_priors(new, tmp_path):
    new(class_shares="training", steps=2).fit(TEXTS[:17], LABELS[:17]).save(tmp_path / "model")
    classifier = FewShotClassifier.load(tmp_path / "model")
    before = classifier.predictor_.calibration.biases
    np.testing.assert_allclose(classifier.edit().predictor_.calibration.biases, before, atol=1e-6)
