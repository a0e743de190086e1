"""A student with a teacher, and the ways to cut a transformer down."""

import shutil
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from benchmarks.student.narrowing import narrow, surgery
from metacl import FewShotClassifier, InputError, Run, meta_train
from metacl.classifier.start import Start
from metacl.encoders import FrozenEncoder, JoinedEncoder, TransformerEncoder
from metacl.learners import LeaveOneOutRidge, TaughtRidge, check_learner
from metacl.learners.blend.taught import centred_cosines, relative_error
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


def test_the_error_of_a_copy_is_a_share_of_each_parts_variance():
    class TwoParts:
        size, part_sizes = 3, (2, 1)

    # The first part has a variance of 1 + 4 and an error of 1 / 2, and the second 0.01 and 0.04.
    wanted = torch.tensor([[1, 2, 0.1], [-1, -2, -0.1]])
    own = wanted + torch.tensor([[1, 0, 0.2], [0, 0, -0.2]])
    assert relative_error(own, wanted, TwoParts).item() == pytest.approx((0.5 / 5 + 4) / 2)


def test_only_a_student_that_differs_from_the_last_teacher_pays_for_it(bert):
    def added(**student):
        settings = {"dropout": 0.0, "precision": "fp32"}
        teacher = JoinedEncoder([TransformerEncoder(bert, layers=n, **settings) for n in (1, 3)])
        encoder, episode = TransformerEncoder(bert, **student, **settings), toys.episode()
        without, with_copy = (TaughtRidge(encoder, teacher=teacher, copy_weight=w) for w in (0, 1))
        return (with_copy(episode).loss - without(episode).loss).item()

    assert added() == pytest.approx(0, abs=1e-5)
    assert added(layers=1) > 1e-4
    with pytest.raises(InputError, match="as wide as"):
        added(inner_layer=1)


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

    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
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
        (lambda bert: [{"model": bert, "layers": 4}], "layers goes up to 4, and the encoder has 3"),
        (lambda bert: [{"model": bert, "layers": [2, 1]}], "in rising order"),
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


def test_the_listed_layers_are_kept_and_a_run_opens_with_them(train, bert):
    whole, kept = TransformerEncoder(bert), train(steps=0, **{"encoder.layers": [1, 3]})
    layers = kept.trained_encoder().network.encoder.layer
    for layer, stock in zip(layers, whole.network.encoder.layer[::2], strict=True):
        torch.testing.assert_close(layer.state_dict(), stock.state_dict(), rtol=0, atol=0)


def test_surgery_drops_the_unit_that_the_others_can_stand_in_for():
    torch.manual_seed(0)
    inputs = F.pad(torch.randn(500, 4), (0, 1), value=1)
    inputs[:, 1] = inputs[:, 3] + 0.5
    weights = torch.tensor([[2.0, 3, 4, 3, 0]])  # the smallest weight is not the one to lose
    kept, narrower = surgery(weights, inputs.T @ inputs, 3)
    assert kept.tolist() in ([0, 1, 2], [0, 2, 3])
    outputs = inputs[:, [*kept, 4]] @ narrower.T
    torch.testing.assert_close(outputs, inputs @ weights.T, atol=0.3, rtol=0)


def test_a_narrowed_network_opens_as_any_other(bert, tmp_path):
    encoder = TransformerEncoder(bert, precision="fp32").eval()
    narrow(encoder, CORPUS.texts, units=5)
    encoder.network.save_pretrained(shutil.copytree(bert, tmp_path / "narrow"))
    opened = TransformerEncoder(tmp_path / "narrow", precision="fp32").eval()
    assert opened.network.encoder.layer[0].output.dense.in_features == 5
    torch.testing.assert_close(opened(CORPUS.texts), encoder(CORPUS.texts))
