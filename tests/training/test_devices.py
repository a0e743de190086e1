"""Which device is chosen, on machines that are only simulated."""

import os

import pytest
import torch

from metacl import load_config, meta_train
from metacl.encoders.devices import pick_device
from metacl.training.builders.plan import training_device
from metacl.training.config.components import resolve_config
from metacl.training.processes import Processes
from metacl.training.sweep import workers


@pytest.mark.filterwarnings("ignore:this run takes second derivatives")
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "mps"),
        ({"learner.kind": "bert"}, "mps"),
        ({"learner": {"kind": "maml", "first_order": True}}, "mps"),
        ({"learner.kind": "maml"}, "cpu"),
        ({"learner.kind": "mlman", "rates.gradient": "exact"}, "cpu"),
    ],
)
def test_second_derivatives_leave_an_apple_gpu(monkeypatch, keys, expected):
    monkeypatch.setattr(
        "metacl.training.builders.plan.pick_device", lambda name: torch.device("mps")
    )
    assert training_device(resolve_config(load_config("demo", keys))).type == expected


@pytest.mark.parametrize(("processes", "backend"), [(2, "nccl"), (3, "gloo")])
def test_more_processes_than_gpus_do_without_nccl(monkeypatch, processes, backend):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    assert Processes.backend(torch.device("cuda", 0)) == backend


def test_a_sweeps_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "empty", lambda _, device: type("On", (), {"device": device}))
    chosen = []
    for slot in range(3):
        workers._start_worker(slot)
        chosen.append(pick_device())
    assert chosen == ["cuda:0", "cuda:1", "cuda:0"]


def test_a_run_from_a_missing_gpu_is_tested_here_unless_that_is_asked_for(
    toy_config, tmp_path, cli
):
    run = meta_train(load_config(toy_config, {"steps": 0}), tmp_path / "run")
    expected, config = cli("meta-test", run.folder, "--device", "cpu"), run.folder / "config.json"
    config.write_text(config.read_text().replace('"cpu"', '"cuda:99"'))
    assert cli("meta-test", run.folder).code == expected.code == 0
    assert "not available" in cli("meta-test", run.folder, "--device", "cuda:99").refusal()
