import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.encoders.embedder import TorchEmbedder
from metacl.errors import MetaclWarning
from metacl.labels import OneLabel
from metacl.prediction import Calibration
from metacl.prediction.heads import LinearHead
from metacl.reading import Embedded
from metacl.reading.chunks import Chunking
from metacl.text import Source
from tests import toys

TEXTS = toys.corpus(classes=4, per_class=10, seed=1).texts


def test_the_package_and_the_table_reader_import_no_training_library():
    code = (
        "import sys, metacl.cli, metacl.store, metacl.prediction.streaming\n"
        "print({'torch', 'sklearn', 'scipy', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_prediction_notes_empty_and_cut_texts(predictor):
    prediction = predictor.classify(["w20 w21", " ", "w23 " * 9999, " w20 w21\n"])
    assert [label is None for label in prediction.labels()] == [False, True, False, False]
    assert prediction.is_empty.tolist() == [False, True, False, False]
    assert prediction.was_cut.tolist() == [False, False, True, False]
    assert prediction.probabilities[1].tolist() == [0.25] * 4
    assert (prediction.probabilities[0] == prediction.probabilities[3]).all()
    assert len(predictor.classify([])) == 0


def test_half_a_surrogate_pair_is_named(predictor):
    with pytest.raises(InputError, match="surrogate"):
        predictor.predict(["w1 \ud83d"])


def test_threads_that_share_texts_get_the_single_threads_answers(predictor):
    requests = [[TEXTS[0], TEXTS[n % 40], "w1 " * (n % 3) * 50 + "w2"] for n in range(120)]
    alone = list(map(predictor.classify, requests))
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(predictor.classify, requests))
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-6)
        assert one.was_cut.tolist() == other.was_cut.tolist()


class Rounding:
    """Reads a text as an angle, which it rounds to whole degrees unless asked to be exact."""

    size, rounding_margin, readers = 2, 0.5, ()

    def __init__(self):
        self.redone = []

    def embed(self, texts, exact=False):
        self.redone += texts * exact
        angles = np.radians([float(text) if exact else round(float(text)) for text in texts])
        return Embedded(np.stack([np.cos(angles), np.sin(angles)], 1), np.zeros(len(texts), bool))


def test_only_close_calls_are_embedded_again_and_they_get_the_exact_label():
    head = LinearHead(np.eye(2), np.zeros(2))
    predictor = Predictor(OneLabel(("flat", "steep")), Rounding(), head, Calibration(0.1))
    assert predictor.predict(["10", "44.8", "45.2", "80"]) == ["flat", "flat", "steep", "steep"]
    assert predictor.embedder.redone == ["44.8", "45.2"]


def test_under_bf16_a_text_has_one_label_alone_and_in_a_batch(bert):
    corpus, texts = toys.corpus(per_class=2), toys.corpus(per_class=5, seed=2).texts
    fitted = FewShotClassifier(bert, steps=0, precision="bf16").fit(corpus.texts, corpus.labels)
    together = fitted.predictor_.predict(texts)
    assert together == [fitted.predictor_.predict([text])[0] for text in texts]
    fitted.predictor_.embedder.encoder.precision = "fp32"
    assert together == fitted.predictor_.predict(texts)


def test_a_pair_of_encoders_gives_the_mean_of_their_cosines(pair):
    encoder = pair.embedder.encoder
    first, second = (TorchEmbedder(member).embed(TEXTS).vectors for member in encoder.members)
    joined = pair.embedder.embed(TEXTS).vectors
    assert encoder.sizes == [16, 16]
    np.testing.assert_allclose(joined @ joined.T, (first @ first.T + second @ second.T) / 2, 1e-4)
    pair = replace(pair, chunking=Chunking())
    with pytest.warns(MetaclWarning, match="^2 text.* 32 tokens"):
        pair.predict(["w1", "w1 " * 40, "w1 " * 90])


@pytest.mark.parametrize("name", ["predictor", "pair"])
@pytest.mark.parametrize("place", ["model", "model.zip"])
def test_saving_and_pickling_keep_the_predictions(request, tmp_path, name, place):
    original = request.getfixturevalue(name)
    original.save(tmp_path / place)
    for copy in (Predictor.load(tmp_path / place), pickle.loads(pickle.dumps(original))):
        assert (copy.predict_proba(TEXTS) == original.predict_proba(TEXTS)).all()
        assert copy.explain(TEXTS) == original.explain(TEXTS)
        assert copy.examples.held_out == original.examples.held_out
    assert [path.name for path in tmp_path.iterdir()] == [place]


def test_the_head_is_saved_and_not_derived_again(predictor, tmp_path):
    head = LinearHead(np.eye(16, 4, dtype="f4"), np.arange(4.0))
    replace(predictor, head=head).save(tmp_path / "model")
    assert (Predictor.load(tmp_path / "model").head.weights == head.weights).all()


def test_rows_keep_their_ids_and_sources(bert, tmp_path):
    sources = [Source("train.csv", line, f"T-{line}") for line in range(2, 7)]
    with pytest.warns(MetaclWarning, match="left out 1"):
        fitted = FewShotClassifier(bert, steps=0)
        fitted.fit(["w1", "", "w2", "w8", "w9"], list("aaabb"), sources=sources)
    predictor = fitted.predictor_
    replace(predictor, examples=predictor.examples.take([0, 1, 2])).save(tmp_path / "model")
    examples = FewShotClassifier.load(tmp_path / "model").add(["w7"], ["b"]).predictor_.examples
    assert examples.ids == (0, 1, 2, 4)
    assert examples.sources == (sources[0], sources[2], sources[3], None)


def test_the_runtime_requirements_are_among_the_packages_own():
    root = Path(__file__).parents[2]
    lines = (root / "requirements-runtime.txt").read_text().splitlines()
    required = {line for line in lines if not line.startswith("#")}
    assert required <= set((root / "setup.cfg").read_text().split())
