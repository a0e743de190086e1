import signal
import subprocess
import sys

import pytest
import torch

from metacl import InputError, Run, load_config, meta_train
from tests import toys

NOISY = {"augment.kind": "dropout", "curriculum.schedule": "gradual"}
BY_ROWS = {"data.rows_per_class": 4, "data.validation_classes": 0, "data.test_classes": 0}
SETTINGS = [
    *({"learner.kind": kind} for kind in ("proto", "hatt", "maml", "bert", "l2l", "triplet")),
    {"learner.kind": "l2l-proto"},
    {"learner.kind": "described", "learner.description_weight": 0},
    {"learner.kind": "cross-entropy", "episodes.kind": "batch", **BY_ROWS},
    {"encoder.kind": "transformer", "rates.update": "adam", "rates.initial": 1e-4},
    {"encoder.kind": "transformer", "encoder.frozen": True, "learner.kind": "triplet", **NOISY},
    {"learner.kind": "mlman", "learner.hidden": 4},
    {"learner.kind": "triplet", "episodes.kind": "triplets", "rates.kind": "adam", **NOISY},
    {"rates.update": "adam", "rates.decay": True},
    {"rates.policy": "bounded"},
    {"rates.kind": "rmsprop"},
    {"rates.mode": "restart", "rates.gradient": "exact", "rates.warmup": 0.2},
    {"rates.initial": 0.9},
    {"encoder.precision": "bf16"},
    {"encoder.kind": "transformer", "encoder.precision": "bf16", "rates.initial": 1e-4},
    {"curriculum.advance": "plateau", "curriculum.patience": 1, "validation.every": 5},
]


def assert_same_run(folder, expected):
    for which in ("best", "last"):
        ours, theirs = (Run(each, which=which).weights() for each in (folder, expected))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    ours, theirs = (
        [r | {"seconds": 0} for r in Run(each).metrics()] for each in (folder, expected)
    )
    assert ours == theirs


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_run_stopped_after_every_window_ends_as_an_unbroken_one(
    request, toy_config, tmp_path, monkeypatch, settings
):
    if settings.get("learner.kind", "").startswith("l2l"):
        request.getfixturevalue("l2l")
    if "encoder.kind" in settings:
        settings = settings | {"encoder.model": request.getfixturevalue("bert")}
    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    config = load_config(toy_config, settings | {"steps": 30})
    windows = len(meta_train(config, tmp_path / "whole").metrics())
    monkeypatch.setenv("METACL_CACHE", str(tmp_path / "another cache"))
    for done in range(1, windows + 1):
        with pytest.raises(KeyboardInterrupt):
            meta_train(config, tmp_path / "broken", resume=True, observer=interrupt)
        assert len(Run(tmp_path / "broken").metrics()) == done
        if done == 1 and not config.data.by_rows:
            assert Run(tmp_path / "broken").test(episodes=2).count == 2
    meta_train(config, tmp_path / "broken", resume=True, observer=interrupt)
    assert_same_run(tmp_path / "broken", tmp_path / "whole")


def test_a_run_stopped_before_any_checkpoint_starts_again(toy_config, tmp_path):
    config = load_config(toy_config)
    with pytest.raises(KeyboardInterrupt):
        meta_train(config, tmp_path / "broken", observer=interrupt)
    meta_train(config, tmp_path / "broken", resume=True)
    assert_same_run(tmp_path / "broken", meta_train(config, tmp_path / "whole").folder)


def test_the_last_weights_are_tested_as_those_of_their_checkpoint(toy_config, tmp_path):
    def interrupt_late(record, _):
        if record["step"] == 20:
            interrupt()

    with pytest.raises(KeyboardInterrupt):
        meta_train(load_config(toy_config), tmp_path / "run", observer=interrupt_late)
    for which, step in {"last": 0, "best": 20}.items():
        with pytest.warns(match=f"unfinished, at step {step} of 40"):
            Run(tmp_path / "run", which=which).test()


KILLED_WHILE_SAVING = """
import os, signal, sys
import safetensors.torch

saves, save = [], safetensors.torch.save_file

def save_and_die(tensors, path, metadata):
    save(tensors, path, metadata)
    saves.append(path)
    if len(saves) == 4:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

safetensors.torch.save_file = save_and_die
from metacl.training.runs import recording
from metacl.cli import main

recording.CHECKPOINT_SECONDS = 0
main(sys.argv[1:])
"""


def test_a_run_killed_in_the_middle_of_a_write_resumes(toy_config, tmp_path, cli):
    command = ["meta-train", toy_config, "-o", tmp_path / "broken"]
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *command], check=False)
    assert killed.returncode == -signal.SIGKILL
    with (tmp_path / "broken/metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 9')
    assert cli(*command, "--resume").code == 0
    assert not list((tmp_path / "broken").glob(".*.part"))
    whole = meta_train(load_config(toy_config), tmp_path / "whole")
    assert_same_run(tmp_path / "broken", whole.folder)


def test_a_changed_config_or_changed_data_is_refused_by_name(toy_config, tmp_path):
    folder = meta_train(load_config(toy_config), tmp_path / "run").folder
    with pytest.raises(InputError, match=r"changed learner\.scale from 1\.0 to 2"):
        meta_train(load_config(toy_config, {"learner.scale": 2}), folder, resume=True)
    toys.write_table(tmp_path / "toy.csv", [*toys.corpus(classes=16), ("w1", "class0")])
    with pytest.raises(InputError, match=r"the \w+ data changed"):
        meta_train(load_config(toy_config), folder, resume=True)
