"""Beyond one process: torchrun and GPUs."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from metacl import FewShotClassifier, Run, load_config, meta_train
from metacl.encoders.devices import pick_device
from metacl.learners import Prototypical
from metacl.training.processes import Processes
from tests import toys


class Shrunk(Prototypical):
    """Has a weight that an episode with no shots gives no gradient."""

    def __init__(self, encoder):
        super().__init__(encoder, descriptions=True)
        self.shrink = torch.nn.Parameter(torch.ones(()))

    def score(self, support, queries, described=None):
        return super().score(support * self.shrink, queries, described)


def test_the_processes_get_equal_shares_of_a_steps_work():
    sizes = [9, 8, 7, 6, 4, 3, 2, 1]
    assert [Processes(rank, 2).share_of(sizes, int) for rank in range(2)] == [
        [0, 3, 4, 7],
        [1, 2, 5, 6],
    ]
    assert Processes().share_of([1, 3, 2], int) == [0, 1, 2]
    shares = [Processes(rank, 3).share_of([5] * 9, int) for rank in range(3)]
    assert shares == [[0, 5, 6], [1, 4, 7], [2, 3, 8]]


def test_two_processes_match_one_on_the_same_episodes(toy_config, tmp_path):
    (tasks := tmp_path / "tasks").mkdir()
    for classes in (2, 3, 5):
        rows = [(text, "abcde"[int(label[-1])] * 2) for text, label in toys.corpus(classes)]
        toys.write_table(tasks / f"{classes}.csv", rows)
    content = json.loads(toy_config.read_text())
    content["data"] = {"tasks": str(tasks), "validation_sources": 1}
    content["episodes"]["shot_choices"] = [0, 2]
    content["learner"] = {"kind": "tests.training.test_processes:Shrunk"}
    toy_config.write_text(json.dumps(content))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["-m", "metacl", "meta-train", toy_config, "-o", tmp_path / "two"]
    subprocess.run(
        [sys.executable, "-m", *torchrun, f"--master-port={port}", *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
        cwd=Path(__file__).parents[2],
        check=True,
        timeout=200,
    )
    one = meta_train(load_config(toy_config, {"episodes.per_step": 2}), tmp_path / "one")
    two = Run(tmp_path / "two")
    torch.testing.assert_close(two.weights(), one.weights())
    assert two.metrics()[-1]["rates"] == pytest.approx(one.metrics()[-1]["rates"], rel=1e-3)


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
