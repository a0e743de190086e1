"""Runs and sweeps of format 1 keep their meaning, although some config keys have changed."""

import json

import pytest

from metacl import InputError, Run, load_config, meta_train
from metacl.learners import MAML, ProtoMAML
from metacl.training.sweep.jobs import unfold
from tests.training.test_resume import assert_same_run, interrupt


def as_format_1(folder, section, **keys):
    for name, change in [
        ("run.json", lambda manifest: manifest.update(format_version=1)),
        ("config.json", lambda config: config[section].update(keys)),
    ]:
        content = json.loads((folder / name).read_text())
        change(content)
        (folder / name).write_text(json.dumps(content))


@pytest.mark.parametrize("kind", ["maml", "metacl.learners.maml:MAML", "metacl.learners.MAML"])
def test_what_format_1_called_maml_is_proto_maml(toy_config, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    config = load_config(toy_config, {"learner.kind": "proto-maml", "steps": 10})
    with pytest.raises(KeyboardInterrupt):
        meta_train(config, tmp_path / "old", observer=interrupt)
    as_format_1(tmp_path / "old", "learner", kind=kind)
    assert type(Run(tmp_path / "old").learner) is ProtoMAML
    assert load_config(tmp_path / "old/config.json").learner.kind == "proto-maml"

    as_then = load_config(toy_config, {"learner.kind": kind, "steps": 10})
    meta_train(as_then, tmp_path / "old", resume=True)
    assert_same_run(tmp_path / "old", meta_train(config, tmp_path / "whole").folder)


def test_a_new_run_of_maml_stays_maml(toy_config, tmp_path):
    meta_train(load_config(toy_config, {"learner.kind": "maml", "steps": 0}), tmp_path / "run")
    assert type(Run(tmp_path / "run").learner) is MAML


def test_a_format_1_run_resumes_under_the_policy_that_its_rate_chose(toy_config, tmp_path):
    keys = json.loads(toy_config.read_text()) | {"steps": 10, "rates": {"initial": 0.01}}
    paper = keys | {"rates.policy": "paper"}
    with pytest.raises(KeyboardInterrupt):
        meta_train(paper, tmp_path / "old", observer=interrupt)
    with pytest.raises(InputError, match=r"rates\.policy from 'paper' to 'bounded'"):
        meta_train(keys, tmp_path / "old", resume=True)
    as_format_1(tmp_path / "old", "rates")
    meta_train(keys, tmp_path / "old", resume=True)
    assert_same_run(tmp_path / "old", meta_train(paper, tmp_path / "whole").folder)


def test_a_sweep_names_its_runs_as_release_0_2_did(tmp_path):
    def names(variants, **sweep):
        content = {"configs": ["c.yaml"], "variants": variants} | sweep
        (tmp_path / "sweep.yaml").write_text(json.dumps(content))
        jobs = unfold(tmp_path / "sweep.yaml", tmp_path)
        return [job.result.name.removeprefix("c.yaml-seed0-") for job in jobs]

    (tmp_path / "c.yaml").write_text("data: {name: demo}\nrates: {task: true, hidden: 100}")
    then = {
        "4cc36c02": {},
        "0b782063": {"rates.policy": "paper"},
        "10266144": {"rates": {"policy": "paper", "initial": 0.01, "update": "adam"}},
        "3477281b": {"rates": {"policy": "bounded", "update": "sgd"}},
        "ba36d46b": {"rates.kind": "adam"},
        "ac6f9665": {"rates.layers": False},
        "e2a69107": {"learner.kind": "proto-maml"},
        "5cda315f": {"learner": {"kind": "l2l", "wraps": "proto-maml"}},
    }
    assert names(then) == [f"{name}.93159ff6.json" for name in then]
    assert names({"": {}}, tests=[{}, {"shots": 1, "none_rate": 0.5}]) == ["4cc36c02.b19a1835.json"]

    changed_meaning = {
        "bounded": {"rates": {"initial": 0.01, "update": "adam"}},
        "maml": {"learner.kind": "maml"},
        "l2l": {"learner.kind": "l2l"},
    }
    earlier = set(names(then))
    assert not set(names(changed_meaning)) & earlier
    (tmp_path / "c.yaml").write_text("data: {name: demo}")
    assert not set(names({"no coefficient and no LSTM": {}})) & earlier
