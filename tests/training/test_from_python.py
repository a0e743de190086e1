"""`meta_train` and `Run.predict` as a researcher calls them."""

import json
import sys

import numpy as np
import pytest
import torch

from examples.own_learner import MatchingNetwork
from metacl import InputError, Run, load_config, meta_train
from metacl.data import Corpus
from metacl.data.corpus import draw_classes
from metacl.data.tasks import Task
from metacl.encoders import FrozenEncoder, TransformerEncoder
from metacl.encoders.base import evaluating
from metacl.learners import HybridAttention, Prototypical, TripletNetwork
from metacl.training.observers import scalars
from tests import toys
from tests.conftest import optional
from tests.training.test_resume import assert_same_run, interrupt

CORPUS = toys.corpus(classes=16)
PAIR = CORPUS.texts, CORPUS.labels


@pytest.fixture
def keys(toy_config):
    """The toy config as a dictionary that names no data."""
    content = json.loads(toy_config.read_text()) | {"steps": 10}
    del content["data"]["path"]
    return content


def test_every_form_of_config_and_data_gives_the_run_that_files_give(toy_config, keys, tmp_path):
    from_files = meta_train(load_config(toy_config, {"steps": 10}), tmp_path / "files")
    columns = optional("pandas").Series(CORPUS.texts), np.array(CORPUS.labels)
    calls = [
        (keys, CORPUS),
        (load_config(keys), PAIR),
        ({"extends": toy_config, "steps": 10}, list(columns)),
        (keys | {"data.path": tmp_path / "toy.csv"}, None),
    ]
    for number, (config, data) in enumerate(calls):
        run = meta_train(config, tmp_path / str(number), data=data)
        assert_same_run(run.folder, from_files.folder)
    test = run.corpus("test")
    assert run.test((test.texts, test.labels)) == run.test()
    with pytest.raises(InputError, match="pass it again"):
        meta_train(tmp_path / "0/config.json", tmp_path / "again")


def test_a_list_or_a_dictionary_is_a_collection_of_tasks(keys, tmp_path):
    keys |= {"data": {"test_sources": 1}}
    one, two = toys.corpus(3), toys.corpus(5)
    pairs = [(each.texts, each.labels) for each in (one, two)]
    for number, (data, names) in enumerate(
        [
            (pairs, {"task1", "task2"}),
            ((one, two), {"task1", "task2"}),
            ({"few": one, "more": pairs[1]}, {"few", "more"}),
            ([Task("a", one, "x"), Task("b", one, "x"), two], {"a", "b", "task3"}),
        ]
    ):
        run = meta_train(keys | {"steps": 2}, tmp_path / str(number), data=data)
        assert {name for part in run.manifest["data"].values() for name in part["tasks"]} == names
        assert run.test(episodes=2).by_task().keys() < names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give data.name or data.path"),
        ({"data": "toy.csv"}, "for files, set data.path"),
        ({"data": []}, "data must be"),
        ({"data": CORPUS.texts}, "a task must be"),
        ({"data": (CORPUS.texts, CORPUS.labels[1:])}, "160 texts but 159 labels"),
        ({"data": [CORPUS, (["w1"], ["a"])]}, "'task2' has fewer than 2 classes"),
        ({"data": CORPUS, "learner": "proto"}, "learner must be"),
        ({"data": CORPUS, "config": 3}, "a config is a name"),
        ({"data": CORPUS, "config": "dmeo"}, "did you mean 'demo'"),
        ({"data": CORPUS, "config": {"step": 3}}, "did you mean 'steps'"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        meta_train(**{"config": {}, "folder": tmp_path / "run"} | arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frozen", [False, True])
def test_a_learner_object_is_trained_in_place_and_its_run_reopens(keys, tmp_path, bert, frozen):
    encoder = FrozenEncoder(TransformerEncoder(bert)) if frozen else toys.glove()
    learner = TripletNetwork(encoder, 8, distance="euclidean")
    before = learner.output.weight.clone()
    run = meta_train(keys, tmp_path / "run", data=PAIR, learner=learner)
    assert run.learner is learner and not learner.output.weight.equal(before)
    assert Run(run.folder).test() == run.test()


def changed_afterwards():
    learner = Prototypical(toys.glove())
    learner.scale = 3.0
    return learner


@pytest.mark.parametrize(
    "build",
    [
        changed_afterwards,
        lambda: MatchingNetwork(toys.glove()),
        lambda: TripletNetwork(toys.glove(), distance=lambda a, b: torch.cdist(a, b, 1)),
    ],
)
@pytest.mark.filterwarnings("ignore:a config cannot build")
def test_a_learner_that_no_config_can_build_resumes_and_reopens_from_an_object(
    keys, tmp_path, monkeypatch, build
):
    def train(name, **options):
        torch.manual_seed(0)
        return meta_train(keys, tmp_path / name, data=PAIR, learner=build(), **options)

    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    with pytest.warns(match=r"only with Run\(folder, learner="):
        whole = train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("broken", observer=interrupt)
    assert_same_run(train("broken", resume=True).folder, whole.folder)
    assert Run(whole.folder, learner=build()).test() == whole.test()
    with pytest.raises(InputError, match="built in Python"):
        Run(whole.folder, trust_code=True).test()
    with pytest.raises(InputError, match="is not like that of"):
        Run(whole.folder, learner=Prototypical(toys.glove(hidden=3)))


def test_a_class_from_the_running_script_is_warned_of_at_the_start(keys, tmp_path, monkeypatch):
    own = type("Own", (Prototypical,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "Own", own, raising=False)
    with pytest.warns(match="defined in the running script"), pytest.raises(KeyboardInterrupt):
        meta_train(keys, tmp_path / "run", observer=interrupt, data=PAIR, learner=own)
    assert Run(tmp_path / "run").config.learner.kind == "__main__:Own"


KINDS = [
    "proto",
    "described",
    "ridge",
    "hatt",
    "mlman",
    "maml",
    "bert",
    "triplet",
    "l2l",
    "l2l-proto",
]


@pytest.mark.filterwarnings("ignore:this learner uses class descriptions")
@pytest.mark.parametrize("kind", [*KINDS, "examples.own_learner:MatchingNetwork"])
def test_predict_answers_as_the_learner_does_in_an_episode(request, keys, tmp_path, kind):
    if kind.startswith("l2l"):
        request.getfixturevalue("l2l")
    run = meta_train(keys | {"learner.kind": kind, "steps": 0}, tmp_path / "run", data=PAIR)
    episode = toys.episode(ways=4, queries=4)
    with evaluating(run.learner):
        expected = [episode.classes[c] for c in run.learner(episode).logits.argmax(1)]
    labels = [episode.classes[c] for c in episode.support_labels]
    assert run.predict(episode.support, labels, episode.queries) == expected
    # Classes of 1, 2, 2 and 5 examples, with numbers as their labels.
    texts, numbers = episode.support[1:] + episode.queries[-3:], [0, 1, 1, 2, 2, 3, 3, 3, 3, 3]
    *answers, empty = run.predict(texts, np.array(numbers), [*episode.queries, " "])
    assert empty is None and len(answers) == 16 and set(answers) <= {0, 1, 2, 3}


def test_hybrid_attention_averages_rounds_of_its_shots():
    learner, (a, b, queries) = HybridAttention(toys.glove(), shots=2).eval(), torch.randn(3, 3, 12)
    rounds = [torch.stack([a[rows], b[[0, 0]]]) for rows in ([0, 1], [2, 0])]
    expected = sum(learner.score(support, queries) for support in rounds) / 2
    torch.testing.assert_close(learner.score_unequal([a, b[:1]], queries), expected)


def test_predict_takes_descriptions_in_place_of_examples(keys, tmp_path):
    names = [f"the{'abcdefghijklmnop'[c]}" for c in CORPUS.class_ids]
    keys |= {"steps": 0, "data.class_names": True}
    run = meta_train(keys | {"learner.kind": "described"}, tmp_path / "a", data=(PAIR[0], names))
    assert len(run.corpus("test").descriptions) == 4
    words = {"x": "w20 w21", "y": "w50 w51"}
    assert run.predict([], [], ["w50 w51", "w20 w21"], words) == ["y", "x"]
    assert run.predict(["w1", "w1"], ["x", "y"], ["w50 w51", "w20 w21"], words) == ["y", "x"]
    with pytest.raises(InputError, match="needs 2 classes"):
        run.predict(["w1"], ["x"], ["w2"])
    with pytest.raises(InputError, match="pass a list of texts"):
        run.predict(["w1", "w2"], ["x", "y"], "w2")
    with pytest.raises(InputError, match="cannot take 0 shots"):
        meta_train(keys, tmp_path / "b", data=Corpus(*PAIR)).predict([], [], ["w1"], words)


def test_the_bar_tensorboard_and_a_callback_all_get_each_record(keys, tmp_path, capsys):
    optional("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = {}
    options = {"data": PAIR, "resume": True, "folder": tmp_path / "run"}
    keys["tensorboard"] = True
    with pytest.raises(KeyboardInterrupt):
        meta_train(keys, observer=interrupt, **options)
    capsys.readouterr()
    run = meta_train(
        keys, observer=lambda r, _: logged.update({r["step"]: scalars(r)}), progress=True, **options
    )
    assert "10/10" in capsys.readouterr().err
    assert logged[10]["validation/accuracy"] == run.metrics()[-1]["validation"]["accuracy"]
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    for name in ("loss", "rates/words"):
        points = [(event.step, event.value) for event in events.Scalars(name)]
        assert points == [(step, pytest.approx(logged[step][name])) for step in (5, 10)]


class Flat(torch.nn.Linear):
    def forward(self, inputs):
        return super().forward(torch.stack([torch.as_tensor(each) for each in inputs]))


@pytest.mark.filterwarnings("ignore:a config cannot build")
@pytest.mark.parametrize("form", [torch.as_tensor, np.asarray])
def test_a_corpus_of_tensors_trains_resumes_and_is_tested(keys, tmp_path, form):
    def train(**options):
        learner = Prototypical(Flat(4, 8))
        return meta_train(keys, tmp_path / "run", data=corpus, learner=learner, **options)

    points = (torch.randn(16, 1, 4) + 0.2 * torch.randn(16, 8, 4)).flatten(0, 1)
    corpus = Corpus(
        [form(point.numpy()) for point in points], torch.arange(16).repeat_interleave(8)
    )
    train()
    run = train(resume=True)
    if form is np.asarray:
        with pytest.raises(InputError, match="no copy of its test inputs"):
            run.test()
        assert run.test(draw_classes(corpus, 3, 4).test).accuracy > 0.9
    else:
        assert run.test().accuracy > 0.9
    with pytest.raises(InputError, match="encoder reads texts"):
        meta_train(keys, tmp_path / "texts", data=corpus)
