"""Beyond one process: torchrun, sweeps, Ray and GPUs."""

import csv
import json
import os
import socket
import subprocess
import sys

import pytest
import torch

from metacl import FewShotClassifier, Run, load_config, meta_train
from metacl.training.devices import pick_device
from tests import toys


def test_two_processes_match_one_on_the_same_episodes(toy_config, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["-m", "metacl", "meta-train", toy_config, "-o", tmp_path / "two"]
    subprocess.run(
        [sys.executable, "-m", *torchrun, f"--master-port={port}", *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
        check=True,
        timeout=200,
    )
    one = meta_train(load_config(toy_config, {"episodes.per_step": 2}), tmp_path / "one")
    two = Run(tmp_path / "two")
    torch.testing.assert_close(two.weights(), one.weights())
    assert two.metrics()[-1]["rates"] == pytest.approx(one.metrics()[-1]["rates"], rel=1e-3)


def write_sweep(folder, **content):
    (folder / "sweep.yaml").write_text(json.dumps({"configs": ["toy.yaml"], **content}))
    return folder / "sweep.yaml"


def test_a_sweep_tables_its_seeds_survives_a_failure_and_skips_what_is_done(
    toy_config, tmp_path, cli
):
    variants = {"impossible": {"episodes.shots": 99}, "fine": {}}
    sweep = write_sweep(tmp_path, variants=variants, grid={"rates.kind": ["sgd"]}, seeds=[0, 1])
    result = cli("sweep", sweep, "-o", tmp_path / "out", "--jobs", 2)
    impossible, fine = csv.DictReader(result.out.splitlines())
    assert (result.code, impossible["failed"], fine["seeds"]) == (1, "2", "2")
    assert "99 shots" in result.err

    first, second = (
        meta_train(
            load_config(toy_config, {"rates.kind": "sgd", "seed": seed}), tmp_path / f"{seed}"
        )
        .test()
        .accuracy
        for seed in (0, 1)
    )
    assert float(fine["accuracy"]) == pytest.approx((first + second) / 2, abs=1e-4)
    assert float(fine["ci95"]) == pytest.approx(12.706 * abs(first - second) / 2, abs=1e-3)

    # The same two configs, spelled another way.
    same = {"set": {"rates": {"kind": "sgd"}}, "variants": {"fine": {"rates": {"window": 5}}}}
    write_sweep(tmp_path, seeds=[0, 1], **same)
    again = cli("sweep", sweep, "-o", tmp_path / "out")
    assert (again.code, again.err) == (0, "2 of 2 runs are finished\n")


def test_a_sweep_checks_every_config_before_running_any(toy_config, tmp_path, cli):
    sweep = write_sweep(tmp_path, grid={"rates.kind": ["sgd", "sdg"]})
    assert "'sdg'" in cli("sweep", sweep, "-o", tmp_path / "out").refusal()
    assert not (tmp_path / "out").exists()


RAY_SWEEP = """
import subprocess, sys, ray
cluster = ray.init(
    address="local", num_cpus=1, num_gpus=0, include_dashboard=False,
    object_store_memory=100_000_000, _node_ip_address="127.0.0.1",
)
command = [sys.executable, "-m", "metacl", *sys.argv[1:], "--ray", cluster.address_info["address"]]
sys.exit(subprocess.run(command).returncode)
"""


def test_a_sweep_runs_on_a_real_ray_instance(toy_config, tmp_path):
    pytest.importorskip("ray")
    # With clusters off, Ray stays on loopback and does not look for this machine's address.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Even with usage reporting off, Ray asks clouds' metadata addresses where it is running, unless
    # this file tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    quiet["HOME"] = str(tmp_path)
    command = ["sweep", write_sweep(tmp_path), "-o", tmp_path / "out"]
    subprocess.run(
        [sys.executable, "-c", RAY_SWEEP, *command], env=os.environ | quiet, check=True, timeout=300
    )
    (row,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    here = meta_train(load_config(toy_config), tmp_path / "here").test()
    assert float(row["accuracy"]) == pytest.approx(here.accuracy, abs=1e-4)


@pytest.mark.skipif(pick_device().type == "cpu", reason="needs a GPU")
class TestOnAGpu:
    @pytest.mark.parametrize("kind", ["proto", "hatt", "mlman", "maml", "bert", "triplet"])
    def test_second_order_training_runs(self, toy_config, tmp_path, kind):
        settings = {"device": "auto", "learner.kind": kind, "rates.gradient": "exact", "steps": 10}
        run = meta_train(load_config(toy_config, settings), tmp_path / "run")
        assert not run.metrics()[-1]["undone"]
        assert next(run.learner.parameters()).device.type != "cpu"

    def test_a_model_saved_on_a_gpu_opens_on_a_cpu(self, bert, tmp_path):
        corpus = toys.corpus()
        fitted = FewShotClassifier(bert, precision="fp32").fit(corpus.texts, corpus.labels)
        fitted.save(tmp_path / "model")
        opened = FewShotClassifier.load(tmp_path / "model", device="cpu")
        expected = fitted.predict_proba(corpus.texts)
        assert opened.predict_proba(corpus.texts) == pytest.approx(expected, abs=1e-3)
