import random
import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from metacl import FewShotClassifier, InputError, load_config, meta_train
from metacl.classifier.inputs.label_texts import label_texts
from metacl.data import load_benchmark
from metacl.errors import MetaclWarning
from tests import toys

TEXTS = ["w1 w2", "w1 w3", "w30 w31", "w30 w32", "w60 w61", "w60 w62"]
CORPUS = toys.corpus(classes=4, per_class=6)


@pytest.fixture
def classifier(bert):
    return FewShotClassifier(bert, class_names=False, precision="fp32")


@pytest.mark.parametrize("labels", [["zebra", "apple", "mango"], [3, 10, 7], [True, False, True]])
def test_labels_come_back_as_given_and_columns_follow_classes(classifier, tmp_path, labels):
    labels = np.repeat(labels, 2).tolist()
    classifier.fit(TEXTS, labels).save(tmp_path / "model")
    opened = FewShotClassifier.load(tmp_path / "model")
    for each in (classifier, opened):
        assert each.classes_.tolist() == sorted(set(labels))
        assert repr(each.predict(TEXTS).tolist()) == repr(labels)
        assert each.classes_[each.predict_proba(TEXTS).argmax(1)].tolist() == labels
    assert (opened.predict_proba(TEXTS) == classifier.predict_proba(TEXTS)).all()
    assert opened.get_params() == classifier.get_params()


def test_descriptions_in_a_pandas_series_are_saved(classifier, tmp_path):
    words = {"a": "w1 w4", "b": "w30 w33"}
    classifier.set_params(descriptions=pd.Series(words)).fit(TEXTS, list("aabbcc"))
    classifier.save(tmp_path / "model")
    assert FewShotClassifier.load(tmp_path / "model").descriptions == words


def test_a_saved_model_needs_nothing_outside_its_folder(bert, tmp_path):
    source = shutil.copytree(bert, tmp_path / "encoder")
    fitted = FewShotClassifier(source).fit(TEXTS, list("aabbcc"))
    fitted.save(tmp_path / "model")
    shutil.rmtree(source)
    opened = FewShotClassifier.load((tmp_path / "model").rename(tmp_path / "moved"))
    assert (opened.predict_proba(TEXTS) == fitted.predict_proba(TEXTS)).all()


def test_the_same_seed_gives_the_same_model_and_leaves_the_callers_state(classifier):
    def fit(seed):
        fitted = clone(classifier).set_params(random_state=seed).fit(CORPUS.texts, CORPUS.labels)
        return fitted.predict_proba(TEXTS).tolist()

    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = state()
    assert fit(1) != fit(2) != fit(1) == fit(1)
    assert state() == before


def test_it_works_in_scikit_learn(classifier):
    shouted = np.char.upper(CORPUS.texts)
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), classifier)
    assert cross_val_score(pipeline, shouted, CORPUS.labels, cv=2).mean() > 0.4
    search = GridSearchCV(classifier, {"preset": ["instant", "fast"]}, cv=2, scoring="neg_log_loss")
    assert np.isfinite(search.fit(CORPUS.texts, CORPUS.labels).best_score_)
    with pytest.raises(NotFittedError):
        classifier.predict(TEXTS)


def test_any_kind_of_column_gives_the_same_model(classifier):
    from datasets import Dataset

    table = pd.DataFrame({"text": TEXTS, "label": [1, 1, 5, 5, 9, 9]}, index=range(6, 0, -1))
    hub = Dataset.from_pandas(table)
    expected = classifier.fit(TEXTS, table.label.tolist()).predict_proba(TEXTS)
    for texts, labels in [
        (table.text, table.label.astype("category")),
        (table[["text"]], table.label.to_numpy()),
        (np.array(TEXTS), torch.tensor(table.label.tolist())),
        (hub["text"], hub["label"]),
    ]:
        assert (classifier.fit(texts, labels).predict_proba(texts) == expected).all()


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("one text", ["a"], "not one str"),
        (TEXTS, list("aaaaaa"), "2 classes or more"),
        (TEXTS, list("ab"), "6 texts but 2 labels"),
        (["a", "b"], ["a", 1], "all strings or all numbers"),
        ([1, 2], ["a", "b"], "must be strings"),
        (np.array([["a", "b"]] * 2), ["a", "b"], "one column"),
    ],
)
def test_bad_input_is_named_before_any_model_is_loaded(texts, labels, message):
    with pytest.raises(InputError, match=message):
        FewShotClassifier("/no/such/encoder").fit(texts, labels)


def test_missing_values_and_conflicting_duplicates_are_warned_of(classifier):
    with pytest.warns(MetaclWarning) as caught:
        classifier.set_params(adapt=False)
        classifier.fit([*TEXTS, None, "w9", "W1  w2"], [*"aabbcc", "a", float("nan"), "c"])
    assert "2 row(s)" in str(caught[0].message)
    assert "'w1 w2' with 'a' and 'c'" in str(caught[1].message)


def test_a_text_of_50000_words_is_cut_in_every_phase_with_a_count(classifier):
    long = "w5 " * 50_000
    with pytest.warns(MetaclWarning, match=r"^1 text\(s\) were cut") as caught:
        classifier.fit([*TEXTS, long], list("aabbccc"))
        assert classifier.predict(["w1 w2", long]).tolist() == ["a", "c"]
        classifier.add([long + "w6"], ["c"])
    assert len(caught) == 3


def test_one_example_a_class_is_enough(classifier):
    assert classifier.fit(TEXTS[::2], list("abc")).predict(TEXTS[::2]).tolist() == list("abc")


def test_an_empty_text_favours_no_class_and_an_unknown_script_is_named(classifier):
    with pytest.warns(MetaclWarning, match="does not know 100%"):
        classifier.fit(["ดี", "ดีมาก", "แย่", "แย่มาก"], list("aabb"))
    with pytest.warns(MetaclWarning, match="2 text.* empty"):
        assert classifier.predict_proba([" ", None]).tolist() == [[0.5, 0.5]] * 2
        assert classifier.predict(["", " "]).tolist() == [None, None]
        assert classifier.score(["", " "], list("ab")) == 0


def test_adding_many_classes_calibrates_again(classifier):
    corpus = toys.corpus(classes=20)
    whole = clone(classifier).set_params(steps=0).fit(corpus.texts, corpus.labels)
    classifier.set_params(steps=0).fit(["w1", "w2", "w1 w1", "w2 w2"], list("aabb"))
    classifier.add(corpus.texts, corpus.labels)
    after, at_once = (each.predictor_.calibration.temperature for each in (classifier, whole))
    assert after == pytest.approx(at_once, rel=0.15)


@pytest.mark.parametrize(
    "settings", [{"precision": "fp16"}, {"steps": -1}, {"max_length": 1}, {"prompt": "w1 " * 70}]
)
def test_impossible_settings_are_refused(classifier, settings):
    with pytest.raises(InputError):
        classifier.set_params(**settings).fit(TEXTS, list("aabbcc"))


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_broken_encoder_folder_is_refused(bert, tmp_path, file):
    folder = shutil.copytree(bert, tmp_path / "encoder")
    (folder / file).unlink()
    if file == "model.safetensors":
        save_file({"unrelated": torch.ones(1)}, folder / file)
    with pytest.raises(InputError, match="cannot load the encoder"):
        FewShotClassifier(folder).fit(TEXTS, list("aabbcc"))


def test_saving_replaces_only_a_model_and_keeps_it_private(classifier, tmp_path):
    classifier.fit(TEXTS, list("aabbcc")).save(tmp_path / "model")
    (tmp_path / "model").chmod(0o700)
    classifier.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o700
    (tmp_path / "model/model.json").write_text("{}")
    with pytest.raises(InputError, match="not an empty folder"):
        classifier.save(tmp_path / "model")


def test_top_k_threshold_and_reasons(classifier):
    probabilities = classifier.fit(TEXTS, list("aabbcc")).predict_proba(["w1 w2", "w1 w30 w60"])
    assert probabilities.sum(1) == pytest.approx(1)
    ranked = sorted(zip("abc", probabilities[0], strict=True), key=lambda pair: -pair[1])
    assert classifier.top_k(["w1 w2", "w1 w30 w60"], 9)[0] == ranked
    between = probabilities.max(1).mean()
    assert classifier.predict(["w1 w2", "w1 w30 w60"], between).tolist() == ["a", None]
    assert classifier.explain(["w30 w32"], 2)[0][0] == ("w30 w32", "b", pytest.approx(1))
    assert classifier.predict([]).shape == (0,)


def test_adding_to_an_untuned_model_equals_fitting_on_everything(bert):
    labels, described = ["pear", "pear", "fig", "fig", "apple", "fig"], {"apple": "w63"}
    instant = FewShotClassifier(bert, preset="instant", precision="fp32")
    whole = clone(instant).set_params(descriptions=described).fit(TEXTS, labels)
    instant.fit(TEXTS[:4], labels[:4]).add(TEXTS[4:], labels[4:], described)
    assert instant.classes_.tolist() == ["apple", "fig", "pear"]
    np.testing.assert_allclose(instant.predictor_.head.sums, whole.predictor_.head.sums, atol=1e-5)
    assert instant.descriptions is None


def test_only_names_that_are_words_count_as_examples():
    classes = ["card_lost", "topUp", "sci.med", "猫", "P177", "A", "7", "label_1", "label_2", 3]
    assert [(text, label) for text, (label,) in label_texts(classes, True, {3: "three"})] == [
        ("card lost", "card_lost"),
        ("top Up", "topUp"),
        ("sci med", "sci.med"),
        ("猫", "猫"),
        ("three", 3),
    ]


@pytest.mark.parametrize("kind", ["glove", "transformer"])
def test_a_fit_starts_from_a_runs_trained_encoder(toy_config, tmp_path, bert, kind):
    settings = {"encoder": {"kind": kind, "model": bert}} if kind == "transformer" else {}
    run = meta_train(load_config(toy_config, settings), tmp_path / "run")
    FewShotClassifier(from_run=run.folder, steps=0).fit(TEXTS, list("aabbcc")).save(
        tmp_path / "model"
    )
    encoder = FewShotClassifier.load(tmp_path / "model").predictor_.embedder.encoder
    torch.testing.assert_close(encoder.state_dict(), run.learner.encoder.state_dict())
    tuned = FewShotClassifier(from_run=run.folder, class_names=False).fit(TEXTS, list("aabbcc"))
    assert tuned.score(TEXTS, list("aabbcc")) == 1


def test_fine_tuning_minilm_beats_leaving_it_frozen():
    train, test = load_benchmark("demo").test.draw(8, seed=0)
    frozen, tuned = (
        FewShotClassifier(preset=preset)
        .fit(train.texts, train.labels)
        .score(test.texts, test.labels)
        for preset in ("instant", "fast")
    )
    assert tuned > frozen


@pytest.mark.parametrize("class_shares", ["equal", "training"])
def test_copies_in_another_case_or_spacing_change_nothing(classifier, class_shares):
    classifier.set_params(class_shares=class_shares, steps=0)
    once = classifier.fit(TEXTS, list("aabbcc")).predict_proba(TEXTS)
    copies = [TEXTS[0].upper(), f" {TEXTS[1]}  "]
    twice = classifier.fit([*TEXTS, *copies], list("aabbccaa")).predict_proba(TEXTS)
    np.testing.assert_allclose(twice, once, atol=1e-4)


@pytest.mark.parametrize(
    ("mark", "labels"), [("other", [*"aabb", "Other", "OTHER "]), (-1, [0, 0, 1, 1, -1.0, -1.0])]
)
def test_the_label_for_none_is_matched_as_in_a_file(classifier, mark, labels):
    classifier.set_params(none_label=mark, steps=0).fit(TEXTS, labels)
    assert classifier.classes_.tolist() == sorted([labels[0], labels[2], mark])
    assert classifier.predictor_.classes == [labels[0], labels[2], None]
    with pytest.warns(MetaclWarning, match="no row has the label"):
        classifier.fit(TEXTS[:4], labels[:4])


def test_fine_tuning_with_eager_attention_matches_the_fused_kind(classifier, monkeypatch):
    texts, labels = [*TEXTS, "w1 w2 w3 w4 w5 w6 w7 w8"], list("aabbccc")
    eager = classifier.set_params(steps=3).fit(texts, labels).predict_proba(texts)
    assert classifier.predictor_.embedder.encoder.network.config._attn_implementation == "sdpa"
    monkeypatch.setattr("metacl.classifier.tuning.eager_attention", nullcontext)
    np.testing.assert_allclose(classifier.fit(texts, labels).predict_proba(texts), eager, atol=1e-3)
