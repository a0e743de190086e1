"""Classes with no examples, unlabelled texts, class shares and row weights."""

import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_predict

from metacl import FewShotClassifier, InputError, Predictor
from metacl.classifier.heads.self_training import estimated_shares
from metacl.errors import MetaclWarning
from tests import toys

CORPUS, TEST = toys.corpus(classes=4, per_class=4), toys.corpus(classes=4, per_class=60, seed=1)
DESCRIBED = {f"class{n}": f"w{20 + 3 * n}" for n in range(4)}


@pytest.fixture
def classifier(bert):
    return FewShotClassifier(bert, steps=0, precision="fp32")


def test_names_alone_classify_and_unlabelled_texts_improve_on_them(classifier):
    alone = classifier.set_params(classes=DESCRIBED).fit().score(TEST.texts, TEST.labels)
    adapted = classifier.fit(unlabelled=TEST.texts).score(TEST.texts, TEST.labels)
    assert 0.3 < alone < adapted
    assert classifier.fit(TEST.texts).score(TEST.texts, TEST.labels) == adapted


def test_a_class_with_only_a_name_stands_beside_those_with_examples(tmp_path):
    texts = ["Where is my parcel?", "It never arrived", "I want my money back", "Please refund me"]
    classifier = FewShotClassifier(classes=["forgotten_password"])
    classifier.fit(texts, ["delivery", "delivery", "refund", "refund"])
    queries = ["I cannot remember my password", "My order has not been delivered"]
    assert classifier.predict(queries).tolist() == ["forgotten_password", "delivery"]
    assert "forgotten_password" in classifier.add(["Refund it"], ["refund"]).classes_


def test_a_class_with_nothing_to_go_by_is_refused_before_any_model_is_loaded():
    with pytest.raises(InputError, match="'P17' has no example"):
        FewShotClassifier("/no/such/encoder", classes=["P17", "spouse"]).fit()


def test_the_command_takes_classes_and_unlabelled_rows_from_both_places(cli, bert, tmp_path):
    classes = toys.write_table(tmp_path / "c.csv", DESCRIBED.items(), ["label", "description"])
    blank = toys.write_table(tmp_path / "t.csv", [*CORPUS, *((t, "") for t in TEST.texts[:9])])
    (tmp_path / "u.txt").write_text("\n".join(TEST.texts[9:30]))

    def fitted(name, *options):
        assert cli("fit", *options, "-o", tmp_path / name, "--encoder", bert).code == 0
        return Predictor.load(tmp_path / name)

    assert fitted("zero", "--classes", classes).classes == list(DESCRIBED)
    both = fitted("both", blank, "--unlabelled", tmp_path / "u.txt")
    assert set(both.unlabelled.texts) == set(TEST.texts[:30])
    both.save(tmp_path / "bare", texts=False)
    assert Predictor.load(tmp_path / "bare").unlabelled is None
    assert fitted("old", blank, "--no-adapt").unlabelled is None
    assert "--classes" in cli("fit", "-o", tmp_path / "nothing").refusal()
    assert cli("report", tmp_path / "zero", "--data", blank).code == 0


def test_shares_from_the_training_rows_multiply_the_probabilities(classifier):
    texts, labels = CORPUS.texts[:14], CORPUS.labels[:14]
    equal = classifier.fit(texts, labels).predict_proba(TEST.texts)
    found = classifier.set_params(class_shares="training").fit(texts, labels)
    strength = found.predictor_.calibration.prior_strength
    expected = equal * np.power([5, 5, 5, 3], strength)  # each class's rows, and one more
    assert 0 < abs(strength) <= 1
    np.testing.assert_allclose(
        found.predict_proba(TEST.texts), expected / expected.sum(1, keepdims=True)
    )


def test_shares_are_estimated_from_overlapping_classes():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(-1, 1, 4000), rng.normal(1, 1, 1000)])
    second = 1 / (1 + np.exp(-2 * values))
    shares = estimated_shares(np.stack([1 - second, second], 1), np.ones(len(values)))
    assert shares == pytest.approx([0.8, 0.2], abs=0.02)


def test_row_weights_count(classifier):
    def fitted(weights, rows=slice(None)):
        classifier.fit(CORPUS.texts[rows], CORPUS.labels[rows], sample_weight=weights)
        return classifier.predict_proba(TEST.texts)

    plain = fitted(None)
    np.testing.assert_allclose(fitted([3] * 16), plain, atol=1e-6)
    np.testing.assert_allclose(fitted([0] + [1] * 15), fitted(None, slice(1, None)), atol=1e-6)
    assert (fitted([9] * 4 + [1] * 12)[:, 0] > plain[:, 0]).all()
    assert np.abs(fitted([3.7, 0.1, 0.1, 0.1] + [1] * 12) - plain).max() > 0.01
    with pytest.raises(InputError, match="at least 0"):
        fitted([-1] * 16)


def test_continuous_targets_are_refused_and_half_stars_are_not(classifier):
    with pytest.raises(InputError, match="continuous"):
        classifier.fit(CORPUS.texts, np.linspace(0, 1, 16))
    assert classifier.fit(CORPUS.texts, [0.5, 1.5] * 8).classes_.tolist() == [0.5, 1.5]


def test_labels_that_scikit_learn_encoded_keep_their_words_or_get_a_warning(classifier):
    with pytest.warns(MetaclWarning, match="cross_val_predict"):
        cross_val_predict(classifier, CORPUS.texts, CORPUS.labels, cv=2, method="predict_proba")
    classifier.set_params(descriptions=DESCRIBED)
    vote = VotingClassifier([("ours", classifier)]).fit(CORPUS.texts, CORPUS.labels)
    assert list(vote.estimators_[0].predictor_.label_texts) == [
        (f"w{20 + 3 * n}", (n,)) for n in range(4)
    ]


def test_numbered_labels_with_names_in_an_order_of_their_own(classifier):
    names, numbers = ["world", "sports", "business", "science"], CORPUS.class_ids.astype(int)
    with pytest.warns(MetaclWarning, match="the label 0 is taken to be 'business'"):
        classifier.set_params(classes=names).fit(CORPUS.texts, numbers)
    classifier.set_params(classes=dict(enumerate(names))).fit(CORPUS.texts, numbers)
    assert classifier.predictor_.label_space.descriptions[0] == "world"
