"""Runs that train together are held to the same runs trained alone."""

import csv
import gc
import json
import weakref
from functools import partial

import pytest
import torch

from metacl import InputError, load_config, meta_train
from metacl.encoders.checkpoints import load_tensors
from metacl.encoders.dropout import dropout_by_key, dropout_noise
from metacl.training.config.components import resolve_config
from metacl.training.runs.recording import Recorder
from metacl.training.runs.run_folder import RunFolder
from metacl.training.sweep import workers
from metacl.training.sweep.jobs import Job
from metacl.training.together import cohort_key, stack, why_alone
from metacl.training.together.cuda_graph import CudaGraph
from tests import toys
from tests.training import simulated_cuda

NO_DROPOUT = {"encoder.dropout": 0}
ABLATION = [
    {},
    {"seed": 1},
    {"rates.task": False, "rates.layers": False, "curriculum.enabled": False},
    {"rates.layers": False, "rates.beta": 0.2, "rates.gamma": 0.4, "rates.decay": True},
    {"rates.task": False, "rates.hidden": 0, "steps": 33},
    {"rates.mode": "restart"},
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def jobs_of(config, folder, variants, shared=None):
    configs = [load_config(load_config(config, shared or {}), keys) for keys in variants]
    return [Job(("", ""), resolve_config(c), [], folder / str(n)) for n, c in enumerate(configs)]


def train(*arguments):
    jobs = jobs_of(*arguments)
    assert [why_alone(job.config) for job in jobs] == [None] * len(jobs)
    workers.train_cohort(jobs, None)
    return jobs


def outcome(folder):
    """A run's last weights, its best ones, and the numbers of its records."""
    records = []
    for record in RunFolder(folder).metrics():
        keys = ["step", "ways", "undone"]
        keys += [] if record["undone"] else ["loss", "accuracy", "coefficient"]
        records += [*map(record.get, keys), *record["rates"].values()]
        records += [record["validation"]["accuracy"]] if "validation" in record else []
    weights = [load_tensors(folder / f"{name}.safetensors")[0] for name in ("last", "best")]
    return *weights, torch.tensor(records)


def assert_as_alone(jobs, tolerance=2e-4):
    for job in jobs:
        alone = meta_train(job.config, job.folder.with_suffix(".alone")).folder
        torch.testing.assert_close(
            outcome(job.folder), outcome(alone), rtol=tolerance, atol=tolerance / 10
        )


def assert_identical(jobs, others):
    for job, other in zip(jobs, others, strict=True):
        torch.testing.assert_close(outcome(job.folder), outcome(other.folder), rtol=0, atol=0)


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, stack_weights = [], stack._stack_weights
    monkeypatch.setattr(
        stack, "_stack_weights", lambda runs: sizes.append(len(runs)) or stack_weights(runs)
    )
    return sizes


def test_an_ablation_ends_as_its_runs_do_alone(toy_config, tmp_path, stack_sizes):
    assert_as_alone(train(toy_config, tmp_path, ABLATION, NO_DROPOUT))
    assert stack_sizes[0] == len(ABLATION) and min(stack_sizes) < len(ABLATION)


@pytest.mark.parametrize(
    "keys",
    [
        {"learner": {"kind": "hatt", "dropout": 0}},
        {"encoder.train_words": False, "episodes.max_queries": 4, "rates.kind": "sgd"},
    ],
)
def test_relations_train_as_they_do_alone(toy_config, tmp_path, keys):
    data = toys.write_fewrel(tmp_path / "relations.json", toys.corpus(classes=16, spans=True))
    shared = NO_DROPOUT | {"data.path": str(data), "steps": 20} | keys
    jobs = train(toy_config, tmp_path, ABLATION[:2], shared)
    assert "encoder.positions.weight" in outcome(jobs[0].folder)[0]
    assert_as_alone(jobs)


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
def test_a_run_that_diverges_is_undone_and_harms_no_other(toy_config, tmp_path):
    wild = {"rates": {"kind": "sgd", "initial": 1e30}}
    steady, diverged = train(toy_config, tmp_path, [{}, wild], NO_DROPOUT)
    assert all(record["undone"] for record in RunFolder(diverged.folder).metrics())
    assert_as_alone([steady, diverged])


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
def test_a_hopeless_or_impossible_run_leaves_its_cohort_to_finish(toy_config, tmp_path):
    variants = [{"episodes.queries": 99}, {"rates": {"kind": "sgd", "initial": 1e30}}, {}]
    _, hopeless, steady = train(toy_config, tmp_path, variants, NO_DROPOUT | {"steps": 70})
    assert_as_alone([steady])
    with pytest.raises(InputError, match="diverged 12 times"):
        workers.train_and_test(hopeless, None, None)


def test_a_runs_dropout_does_not_depend_on_its_company(toy_config, tmp_path):
    first = train(toy_config, tmp_path / "one", [{}])[0]
    second = train(toy_config, tmp_path / "two", [{"seed": 1}, {}])[1]
    torch.testing.assert_close(outcome(first.folder), outcome(second.folder), rtol=2e-4, atol=2e-5)
    without = train(toy_config, tmp_path / "none", [NO_DROPOUT])[0]
    assert not torch.allclose(outcome(first.folder)[2], outcome(without.folder)[2], rtol=1e-2)


def test_dropout_by_key_drops_its_share_anew_for_each_key_and_layer():
    layers, ones = torch.nn.ModuleList([torch.nn.Dropout(0.2) for _ in "ab"]), torch.ones(100_000)

    def masks(key):
        with dropout_by_key(layers, dropout_noise(ones.device), torch.tensor(key)):
            return torch.stack([layer(ones) for layer in layers])

    drawn = torch.cat([masks(7), masks(2**32 - 1)])
    assert drawn.unique().tolist() == [0, 1.25] and torch.equal(drawn[:2], masks(7))
    torch.testing.assert_close(drawn.mean(1), torch.ones(4), atol=0.01, rtol=0)
    torch.testing.assert_close(drawn.corrcoef(), torch.eye(4), atol=0.02, rtol=0)
    assert layers[0].training and not torch.equal(layers[0](ones), layers[0](ones))


def test_a_cohort_resumes_exactly(toy_config, tmp_path, monkeypatch):
    whole = train(toy_config, tmp_path / "whole", ABLATION)
    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    add = Recorder.add

    def add_and_stop(recorder, record):
        add(recorder, record)
        if record["step"] == 30 and recorder.folder.name == "1":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "add", add_and_stop)
        train(toy_config, tmp_path / "broken", ABLATION)
    assert 0 < load_tensors(tmp_path / "broken/1/last.safetensors")[1]["step"] < 30
    assert_identical(train(toy_config, tmp_path / "broken", ABLATION), whole)


@pytest.mark.parametrize("learner", ["proto", "hatt"])
def test_a_captured_window_replays_as_it_runs(toy_config, tmp_path, monkeypatch, learner):
    shared = {"learner.kind": learner, "rates.decay": True}
    eager = train(toy_config, tmp_path / "eager", ABLATION[:3], shared)
    simulated_cuda.install(monkeypatch)
    monkeypatch.setattr(stack, "graph_on", CudaGraph)
    assert_identical(train(toy_config, tmp_path / "replayed", ABLATION[:3], shared), eager)
    # One stack for four windows and then two for four more, each less its warm-up.
    assert simulated_cuda.Graph.replays == 9


def test_the_simulated_capture_has_the_limits_of_a_real_one(monkeypatch):
    simulated_cuda.install(monkeypatch)
    total, factors = torch.zeros(()), iter([1, 2, 3])
    add = partial(CudaGraph(total.device).run, lambda x: [total.add_(x * next(factors))])
    assert [float(add([torch.tensor(x)])[0]) for x in (1.0, 10.0, 100.0)] == [1, 21, 221]
    for reads in (float, lambda x: x.tolist(), torch.nonzero, lambda x: x.new_tensor([1])):
        run = partial(CudaGraph(total.device).run, lambda x, reads=reads: [reads(x), x][1:])
        run([total])
        with pytest.raises(RuntimeError, match="not permitted"):
            run([total])


def test_graphs_end_with_their_stage_and_hand_on_their_streams(toy_config, tmp_path, monkeypatch):
    def new_graph(device):
        alive_before.append(len(alive))
        alive.add(graph := CudaGraph(device))
        streams.add(graph._stream)
        return graph

    alive, alive_before, streams = weakref.WeakSet(), [], set()
    simulated_cuda.install(monkeypatch)
    monkeypatch.setattr(stack, "graph_on", new_graph)
    gc.disable()
    try:
        train(toy_config, tmp_path, [{"curriculum.ways": [3, 4, 5, 6]}])
    finally:
        gc.enable()
    assert alive_before == [0] * 4 and len(streams) == 1


@needs_cuda
@pytest.mark.parametrize("learner", [{"kind": "proto"}, {"kind": "hatt", "dropout": 0}])
def test_real_graphs_train_as_runs_alone_do(toy_config, tmp_path, monkeypatch, learner):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    shared = NO_DROPOUT | {"device": "cuda", "learner": learner}
    assert_as_alone(train(toy_config, tmp_path, ABLATION[:3], shared), 2e-3)


@needs_cuda
@pytest.mark.parametrize("learner", ["proto", "hatt"])
def test_real_graphs_replay_bf16_and_dropout(toy_config, tmp_path, monkeypatch, learner):
    shared = {"device": "cuda", "learner.kind": learner, "encoder.precision": "bf16"}
    replayed = train(toy_config, tmp_path / "replayed", ABLATION[:3], shared)
    monkeypatch.setattr(stack, "graph_on", lambda device: None)
    eager = train(toy_config, tmp_path / "eager", ABLATION[:3], shared)
    for job, other in zip(replayed, eager, strict=True):
        weights = (outcome(each.folder)[0] for each in (job, other))
        torch.testing.assert_close(*weights, rtol=0, atol=1e-2)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"learner.kind": "maml"}, "proto or hatt"),
        ({"learner.descriptions": True}, "descriptions"),
        ({"rates.kind": "adam"}, "SGD"),
        ({"rates": {"policy": "bounded", "update": "sgd"}}, "paper's policy"),
        ({"rates.gradient": "exact"}, "first-order"),
        ({"episodes.per_step": 2}, "one episode"),
        ({"episodes.shot_choices": [1, 2]}, "one size"),
        ({"episodes.max_texts": 12}, "one size"),
        ({"episodes.none_rate": 0.2}, "none"),
        ({"curriculum.schedule": "standard"}, "augmentation"),
    ],
)
def test_what_a_stack_would_get_wrong_trains_alone(toy_config, keys, reason):
    assert reason in why_alone(resolve_config(load_config(toy_config, keys)))


@pytest.mark.parametrize(
    "keys", [{"learner.scale": 2}, {"encoder.dropout": 0.5}, {"episodes.shots": 1}]
)
def test_only_learners_that_compute_alike_form_a_cohort(toy_config, tmp_path, keys):
    *alike, other = (cohort_key(j.config) for j in jobs_of(toy_config, tmp_path, [*ABLATION, keys]))
    assert len(set(alike)) == 1 and other not in alike


def test_a_sweep_trains_together_what_it_can_and_tables_all(toy_config, tmp_path, cli, monkeypatch):
    def in_this_process(jobs, data_dir, at_a_time):
        trained_before.extend(job.folder.exists() for job in jobs)
        return ((job, workers.train_and_test(job, data_dir, None)) for job in jobs)

    trained_before = []
    monkeypatch.setattr("metacl.training.sweep.in_processes", in_this_process)
    variants = {"paper": {}, "adam": {"rates.kind": "adam"}}
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(json.dumps({"configs": ["toy.yaml"], "variants": variants, "seeds": [0, 1]}))
    result = cli("sweep", sweep, "-o", tmp_path / "out", "--together")
    assert [row["seeds"] for row in csv.DictReader(result.out.splitlines())] == ["2", "2"]
    assert trained_before == [True, True, False, False] and "failed" not in result.err
    assert "2 run(s) train alone: training together needs SGD" in result.err
    assert "--ray" in cli("sweep", sweep, "-o", tmp_path, "--together", "--ray", "x").refusal()
