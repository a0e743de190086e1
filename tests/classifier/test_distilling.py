import re

import numpy as np
import pytest

from metacl import InputError, Predictor
from metacl.errors import MetaclWarning
from metacl.export.distilling import _split, distil
from tests import toys
from tests.classifier.test_export import without_torch

UNLABELLED = toys.corpus(classes=4, per_class=150, seed=1).texts
NEW = toys.corpus(classes=4, per_class=50, seed=2).texts


def test_a_table_embeds_a_text_as_the_sum_of_its_tokens_at_length_one():
    vectors, was_cut = toys.table_predictor().embedder.embed(["w1 " * 3 + "w70 " * 4, "w1 " * 17])
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [1, 0]], atol=1e-6)
    assert was_cut.tolist() == [False, True]


def test_the_student_agrees_as_often_as_printed_and_runs_without_torch(cli, pair, tmp_path):
    pair.save(tmp_path / "model")
    file = toys.write_table(tmp_path / "texts.csv", zip(UNLABELLED), ["text"])
    result = cli("distil", tmp_path / "model", file, "-o", tmp_path / "small")
    printed = float(re.search(r"on ([\d.]+)% of 60 held-out rows", result.out)[1]) / 100

    code = (
        "sys.modules['onnxruntime'] = None; from metacl import Predictor\n"
        "print(*Predictor.load(sys.argv[1]).predict(sys.argv[2:]))"
    )
    labels = without_torch(code, tmp_path / "small", *NEW).split()
    taught = pair.predict(NEW)
    agreement = np.mean(np.array(labels) == taught)
    assert agreement > max(map(taught.count, pair.classes)) / len(NEW) + 0.3
    assert agreement == pytest.approx(printed, abs=0.15)

    student, (text, (label,)) = Predictor.load(tmp_path / "small"), next(iter(pair.examples))
    assert student.explain([text], 1) == [[(text, label, pytest.approx(1, abs=1e-5))]]
    assert "already" in cli("distil", tmp_path / "small", file, "-o", tmp_path / "again").refusal()
    assert (
        "is the input"
        in cli("distil", tmp_path / "model", file, "-o", tmp_path / "model").refusal()
    )
    cli("add", tmp_path / "model", toys.write_table(tmp_path / "more.csv", [("w70", "new")]))
    with pytest.warns(MetaclWarning, match="is stale"):
        Predictor.load(tmp_path / "small")


def test_no_held_out_text_is_trained_on(predictor):
    own = list(predictor.examples.texts)
    repeated = [*UNLABELLED, *(f" {text}" for text in UNLABELLED), *own, ""]
    training, held_out = _split(predictor, repeated, np.random.default_rng(0))
    assert sorted(training + held_out) == sorted({*UNLABELLED, *own})
    assert set(held_out).isdisjoint(own)


def test_too_few_texts_are_refused(predictor):
    with pytest.raises(InputError, match="50 distinct texts or more"):
        distil(predictor, ["w1", "w2"] * 100)
