"""A student with a teacher, and the keeping of a transformer's lower layers."""

import shutil
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from metacl import FewShotClassifier, InputError, Run, meta_train
from metacl.classifier.start import Start
from metacl.encoders import FrozenEncoder, TransformerEncoder
from metacl.learners import LeaveOneOutRidge, TaughtRidge, check_learner
from metacl.learners.blend.taught import centred_cosines
from metacl.training.builders.instances import build_teacher
from tests import toys

CORPUS = toys.corpus(classes=5, per_class=6)


@pytest.fixture
def train(bert, tmp_path):
    def train(name="run", observer=None, **settings):
        config = {
            "steps": 6,
            "encoder": {"model": bert, "layers": 2, "train_words": True},
            "learner": {"kind": "taught", "teacher": [{"model": bert, "inner_layer": 1}]},
            "episodes": {"shots": 2, "queries": 2},
            "curriculum.ways": 3,
            "rates": {"kind": "adamw", "window": 2},
        }
        folder = tmp_path / name
        return meta_train(config | settings, folder, resume=True, observer=observer, data=CORPUS)

    return train


def test_each_part_of_an_embedding_counts_the_same_whatever_its_spread():
    class TwoParts:
        size, part_sizes = 3, (2, 1)

    # Centred, the first part is (3, 0), (0, 4), (-3, -4), and the second 0.01, 0.01, -0.02.
    embeddings = torch.tensor([[4, 1, 0.51], [1, 5, 0.51], [-2, -3, 0.48]])
    expected = torch.tensor([[1, 0.5, -0.8], [0.5, 1, -0.9], [-0.8, -0.9, 1]])
    torch.testing.assert_close(centred_cosines(embeddings, TwoParts), expected)


def test_the_loss_adds_the_mean_squared_difference_of_the_cosines(bert, monkeypatch):
    episode, encoder = toys.episode(ways=2, shots=1, queries=1), toys.glove()
    student = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
    teacher = F.pad(torch.tensor([[1.0], [1], [-1], [-1]]), (0, 15))
    monkeypatch.setattr(encoder, "size", 2)
    monkeypatch.setattr(encoder, "forward", lambda texts: student)
    monkeypatch.setattr(FrozenEncoder, "forward", lambda self, texts: teacher)
    taught = TaughtRidge(encoder, teacher=TransformerEncoder(bert), teacher_weight=3)
    # In 8 of the 16 pairs the student's cosine is 0 and the teacher's 1 or -1. The others agree.
    added = taught(episode).loss - LeaveOneOutRidge(encoder)(episode).loss
    assert added.item() == pytest.approx(3 * 8 / 16)


def test_it_keeps_the_contract(bert):
    check_learner(
        lambda: TaughtRidge(TransformerEncoder(bert, layers=1), teacher=TransformerEncoder(bert)),
        CORPUS,
        none_rate=0.5,
    )


def test_the_teacher_embeds_each_text_once_over_all_runs(train, monkeypatch):
    embedded, compute = Counter(), FrozenEncoder._compute

    def counting(self, texts):
        embedded.update(texts)
        return compute(self, texts)

    monkeypatch.setattr(FrozenEncoder, "_compute", counting)
    train("first")
    train("second", seed=1)
    assert embedded == Counter(set(CORPUS.texts))


def test_a_stopped_run_ends_as_an_unbroken_one(train, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("metacl.training.meta_train.CHECKPOINT_SECONDS", 0)
    whole = train("whole")
    monkeypatch.setenv("METACL_CACHE", str(tmp_path / "another cache"))
    with pytest.raises(KeyboardInterrupt):
        train("broken", interrupt)
    assert Run(tmp_path / "broken").step("last") == 2
    torch.testing.assert_close(train("broken").weights(), whole.weights(), rtol=0, atol=0)


def test_a_run_holds_the_student_alone_and_needs_no_teacher_afterwards(train, bert, tmp_path):
    teacher = shutil.copytree(bert, tmp_path / "teacher")
    folder = train(**{"learner.teacher": [{"model": str(teacher)}]}).folder
    shutil.rmtree(teacher)
    run, stock = Run(folder), TransformerEncoder(bert, layers=2)
    assert set(run.weights()) == {"log_scales", *(f"encoder.{name}" for name in stock.state_dict())}
    assert [path.name for path in folder.rglob("*.safetensors")] == ["last.safetensors"]
    assert run.test(CORPUS, ways=2, episodes=2).count == 2
    trained = dict(run.trained_encoder().named_parameters())
    assert not any(weight.equal(trained[name]) for name, weight in stock.named_parameters())

    fitted = FewShotClassifier(from_run=folder, steps=0).fit(CORPUS.texts, CORPUS.labels)
    fitted.save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model").predictor_.embedder.encoder
    torch.testing.assert_close(dict(loaded.named_parameters()), trained)


def test_a_teacher_takes_the_adapter_of_a_start(train, bert, tmp_path):
    encoder = {"model": bert, "adapter_rank": 2, "precision": "fp32", "layers": None}
    adapted = train("adapter", **{f"encoder.{key}": value for key, value in encoder.items()})
    Start.from_runs([adapted]).save(start := tmp_path / "start.safetensors")
    member = {"model": bert, "precision": "fp32", "adapter": str(start)}
    teacher = build_teacher(train(steps=0, **{"learner.teacher": [member]}).config).eval()
    expected = F.normalize(adapted.trained_encoder().eval()(CORPUS.texts))
    torch.testing.assert_close(teacher(CORPUS.texts), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda bert: None, "must list transformers"),
        (lambda bert: [bert], "must list transformers"),
        (lambda bert: [{"modle": bert}], "learner.teacher.model"),
        (lambda bert: [{"model": bert, "layers": 4}], "layers is 4, and the encoder has 3"),
        (lambda bert: [{"model": bert, "adapter": "general"}], "has no adapter for"),
    ],
)
def test_a_bad_teacher_is_refused_before_a_run_is_made(train, bert, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        train(**{"learner.teacher": change(bert)})
    assert not (tmp_path / "run").exists()


def test_the_lower_layers_give_the_inner_states_of_the_whole(bert):
    whole = TransformerEncoder(bert, inner_layer=2, precision="fp32").eval()
    lower = TransformerEncoder(bert, layers=2, precision="fp32").eval()
    inner = whole(CORPUS.texts)[:, lower.size :]
    torch.testing.assert_close(F.normalize(lower(CORPUS.texts)), F.normalize(inner))
