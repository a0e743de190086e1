"""Heads: one formula for NumPy and PyTorch, and a user's own head from fitting to serving."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch

from metacl import FewShotClassifier, InputError, Predictor, register_head
from metacl.classifier import FittedHead
from metacl.numerics import class_sums
from metacl.prediction import Calibration
from metacl.prediction.heads import HEADS, LinearHead, TwoLayerHead
from metacl.prediction.named_arrays import converted
from metacl.store.migrations.old_heads import LogarithmHead, PrototypeHead
from tests import toys
from tests.classifier.test_blending import blend_of, clouds
from tests.conftest import optional

CORPUS = toys.corpus(classes=3, per_class=4)


@dataclass(frozen=True, eq=False)
class NearestMean:
    kind: ClassVar[str] = "nearest-mean"

    means: np.ndarray

    def scores(self, embeddings):
        return -((embeddings[:, None] - self.means) ** 2).sum(-1)

    @classmethod
    def fit(cls, task):
        class_ids = task.class_ids(task.examples)
        sums = class_sums(task.examples.embeddings, class_ids, len(task.label_space))
        means = sums / np.bincount(class_ids)[:, None].astype(np.float32)
        return FittedHead(cls(means), Calibration(0.01))


def test_a_head_from_outside_is_fitted_saved_edited_exported_and_served(
    bert, cli, tmp_path, request
):
    runtime, client = optional("onnxruntime"), optional("fastapi.testclient")
    from metacl.serving import LiveModel, create_app

    register_head(NearestMean)
    request.addfinalizer(lambda: HEADS.pop(NearestMean.kind, None))
    model, export = tmp_path / "model", tmp_path / "export"
    classifier = FewShotClassifier(bert, head="nearest-mean", steps=0, precision="fp32")
    classifier.fit(CORPUS.texts[:8], CORPUS.labels[:8]).save(model)
    with FewShotClassifier.editing(model) as opened:
        opened.add(CORPUS.texts[8:], CORPUS.labels[8:])

    points = opened.predictor_.examples.embeddings
    distances = np.square(points[:, None] - points.reshape(3, 4, -1).mean(1)).sum(-1)
    expected = torch.tensor(-distances / 0.01).softmax(1).numpy()
    np.testing.assert_allclose(Predictor.load(model).predict_proba(CORPUS.texts), expected, 0, 1e-3)

    assert cli("export", model, "-o", export, "--precision", "fp32").code == 0
    ids = np.array(Predictor.load(export).embedder.readers[0].token_ids(CORPUS.texts[:1])[0])
    graph = runtime.InferenceSession(export / "model.onnx")
    (found,) = graph.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
    np.testing.assert_allclose(found, expected[:1], atol=1e-3)
    with client.TestClient(create_app(LiveModel(export)), base_url="http://localhost") as http:
        ((best, *_),) = http.post("/predict", json={"inputs": CORPUS.texts[:1]}).json()
    assert best["label"] == f"class{expected[0].argmax()}"
    assert best["score"] == pytest.approx(expected[0].max(), abs=1e-3)

    del HEADS[NearestMean.kind]
    with pytest.raises(InputError, match="import the module that registers it"):
        Predictor.load(model)
    with pytest.raises(InputError, match="unknown head"):
        classifier.fit(CORPUS.texts, CORPUS.labels)


def test_every_head_scores_tensors_as_it_scores_arrays():
    points, labels = clouds([2, 5, 3, 4], 1.0)
    sums, ones = class_sums(points, labels, 4), np.ones(4, dtype=np.float32)
    heads = [
        blend_of(points, labels).head,
        LinearHead(sums.T, ones),
        TwoLayerHead(sums.T, -ones, np.eye(4, dtype=np.float32), ones),
        PrototypeHead(sums, ones, None, points, labels),
        LogarithmHead(),
    ]
    assert {head.kind for head in heads} == {k for k in HEADS if not hasattr(HEADS[k], "fit")}
    for head in heads:
        in_torch = converted(head, torch.tensor).scores(torch.tensor(points))
        np.testing.assert_allclose(in_torch, head.scores(points), atol=1e-5)


def test_the_old_prototypes_head_is_two_thirds_the_prototypes_cosine_and_a_third_the_nearest():
    examples = np.array([[1.0, 0], [0, 1], [-1, 0], [-1, 0]])
    head = PrototypeHead(
        np.array([[1.0, 1], [-2, 0]]), np.ones(2), None, examples, np.arange(4) // 2
    )
    assert head.scores(examples[:1])[0].tolist() == pytest.approx([2 / 3 * 0.5**0.5 + 1 / 3, -1])


def test_the_prototypes_head_is_short_for_one_encoder_and_one_chunk(bert):
    short = FewShotClassifier(bert, head="prototypes", steps=2, precision="fp32")
    spelled = FewShotClassifier(bert, max_chunks=1, steps=2, precision="fp32")
    first, second = (each.fit(CORPUS.texts, CORPUS.labels) for each in (short, spelled))
    assert first.predictor_.chunking == second.predictor_.chunking
    assert (first.predict_proba(CORPUS.texts) == second.predict_proba(CORPUS.texts)).all()
