import csv
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tables.cells import Cell, gains
from metacl import InputError, Run, load_config, meta_train
from metacl.learners import MetricLearner
from metacl.report import write_report
from metacl.training.results.intervals import paired_difference
from metacl.training.sweep import run_sweep
from metacl.training.sweep.jobs import unfold
from metacl.training.sweep.summary import summary_outputs, write_summary
from metacl.training.sweep.workers import train_and_test
from tests import toys
from tests.conftest import optional


def write_sweep(folder, **content):
    (folder / "sweep.yaml").write_text(json.dumps({"configs": ["toy.yaml"], **content}))
    return folder / "sweep.yaml"


def test_a_sweep_tables_its_seeds_survives_a_failure_and_skips_what_is_done(
    toy_config, tmp_path, cli, monkeypatch
):
    # Its workers are copies of one process, so that PyTorch is imported once and not four times.
    copying = multiprocessing.get_context("forkserver")
    copying.set_forkserver_preload(["metacl.training.sweep.workers", "torch._dynamo"])
    monkeypatch.setattr(
        "metacl.training.sweep.workers.multiprocessing.get_context", lambda _: copying
    )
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


@pytest.mark.parametrize(("values", "count"), [([], "0"), (list(range(2, 102)), "1,000,000")])
def test_an_empty_or_endless_grid_is_refused(toy_config, tmp_path, cli, values, count):
    sweep = write_sweep(
        tmp_path, grid=dict.fromkeys(["steps", "rates.window", "test.ways"], values)
    )
    assert f"makes {count} runs" in cli("sweep", sweep, "-o", tmp_path / "out").refusal()


@pytest.mark.parametrize(
    ("settings", "test", "cause"),
    [
        ({"learner.kind": "hatt"}, {"shots": 1}, "built for 2 shots"),
        ({}, {"ways": 99}, "99"),
        ({"data.test_classes": 0}, {}, "no test data"),
    ],
)
def test_an_impossible_test_fails_after_one_window(toy_config, tmp_path, settings, test, cause):
    (job,) = unfold(write_sweep(tmp_path, set=settings, tests=[{}, test]), tmp_path / "out")
    with pytest.raises(InputError, match=cause):
        train_and_test(job, None, None)
    assert len(Run(job.folder).metrics()) == 1


def test_a_runs_tests_embed_each_text_once_between_them(toy_config, tmp_path, monkeypatch):
    embedded, embed = [], MetricLearner.embed
    monkeypatch.setattr(
        MetricLearner, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts)
    )
    sweep = write_sweep(tmp_path, set={"steps": 0}, tests=[{"shots": 1}, {"shots": 3, "ways": 2}])
    (job,) = unfold(sweep, tmp_path / "out")
    scores, run = train_and_test(job, None, None)["scores"], Run(job.folder)
    assert sorted(embedded) == sorted(run.corpus("test").texts)
    assert scores[1]["accuracies"] == pytest.approx(run.test(ways=2, shots=3).accuracies)


def test_a_runs_name_follows_its_settings_and_its_files_but_not_their_spelling(
    toy_config, tmp_path
):
    def name(**settings):
        (job,) = unfold(write_sweep(tmp_path, set=settings), tmp_path / "out")
        return job.folder.name

    plain = name(encoder={"window": 5, "max_length": 9})
    assert name(encoder={"max_length": 9, "window": 5}, device="auto") == plain
    assert name(encoder={"window": 5, "max_length": 9}, data={"path": "toy.csv"}) == plain
    names = {plain, name()}
    for file in ("toy.csv", "vectors.txt", "pid2name.json"):
        (tmp_path / file).write_text("changed")
        names.add(name())
    assert len(names) == 5


def test_changed_tasks_are_run_anew_and_the_folder_has_a_report(toy_config, tmp_path, monkeypatch):
    def in_this_process(jobs, data_dir, at_a_time):
        started.extend(jobs)
        return [(job, train_and_test(job, data_dir, None)) for job in jobs]

    def sweep(seed):
        for name in "ab":
            toys.write_table(tmp_path / f"data/tasks/{name}.csv", toys.corpus(4, seed=seed))
        table, _ = run_sweep(path, tmp_path / "out", tmp_path / "data", tell=told.append)
        return table.read_text()

    started, told = [], []
    (tmp_path / "data/tasks").mkdir(parents=True)
    monkeypatch.setattr("metacl.training.sweep.in_processes", in_this_process)
    data = {"tasks": "tasks", "test_sources": 1, "validation_classes": 0, "test_classes": 0}
    path = write_sweep(tmp_path, set={"data": data, "steps": 5})
    first, again, changed, changed_again, back = map(sweep, [0, 0, 1, 1, 0])
    assert first == again == back != changed == changed_again
    assert len(started) == sum("has changed" in line for line in told) + 1 == 2
    (row,) = csv.DictReader(back.splitlines())
    page = write_report(tmp_path / "out").read_text(encoding="utf-8")
    assert f"{float(row['accuracy']):.1%} ±" in page and "training data" in page


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("benchmarks/sweeps/*.yaml")), ids=lambda p: p.name
)
def test_a_benchmarks_sweep_is_valid(tmp_path, path):
    jobs = list(unfold(path, tmp_path))
    assert len({job.result for job in jobs}) == len(jobs) > 0


def test_the_benchmarks_tables_leave_out_a_failed_seed():
    def cell(*accuracies):
        return Cell("config", "setting", 5, 1, list(accuracies), 0, 0, 0, 0)

    better, worse = [cell(0.5, None, 0.7), cell(0.9, 1, 0.9)], [cell(0.4, 0, 0.4)] * 2
    assert better[0].accuracy == pytest.approx(0.6)
    assert gains(better, worse) == pytest.approx([0.3, 0.4])


def test_a_repeated_value_is_no_further_seed(toy_config, tmp_path):
    sweep = write_sweep(tmp_path, grid={"steps": [5, 5]})
    write_summary(list(unfold(sweep, tmp_path)), summary_outputs(tmp_path))
    (row,) = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert int(row["seeds"]) + int(row["failed"]) == 1


def test_a_failed_seed_keeps_its_place_and_the_pairs_stay_right(toy_config, tmp_path, monkeypatch):
    def in_this_process(jobs, data_dir, at_a_time):
        for job in jobs:
            fails = (job.cell[1], job.config.seed) == ("ridge", 1)
            yield job, RuntimeError() if fails else train_and_test(job, data_dir, None)

    def rows(name):
        return list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    monkeypatch.setattr("metacl.training.sweep.in_processes", in_this_process)
    variants = {"proto": {}, "ridge": {"learner.kind": "ridge"}}
    sweep = write_sweep(tmp_path, set={"steps": 0}, variants=variants, seeds=[0, 1, 2])
    assert run_sweep(sweep, tmp_path / "out", tell=len)[1] == 1
    jobs = [job for job in unfold(sweep, tmp_path / "out") if job.result.exists()]
    scores = np.array([Run(job.folder).test().accuracies for job in jobs])
    first, last = scores[3:].mean(1).round(4)
    _, ridge = rows("out/results.csv")
    assert json.loads(ridge["accuracies"]) == [first, None, last]
    assert json.loads(ridge["of_seeds"]) == [0, 1, 2]
    (pair,) = rows("out/differences.csv")
    expected = paired_difference(scores[:3], scores[3:], same_seeds=False)
    assert float(pair["difference"]) == pytest.approx(abs(expected.mean), abs=1e-5)
    assert float(pair["high"]) == pytest.approx(abs(expected.mean) + expected.half_width, abs=1e-5)
    for name in ("differences.csv", "results.md", "results.tex"):
        again = write_report(tmp_path / "out", tmp_path / name)
        assert again.read_text() == (tmp_path / "out" / name).read_text()

    # Release 0.2 kept only each result's figures, and of the summary only the table.
    for job in jobs:
        outcome = json.loads(job.result.read_text())
        figures = {key: outcome["scores"][0][key] for key in ("accuracy", "ci95", "count")}
        job.result.write_text(json.dumps(outcome | {"scores": [figures]}))
    (tmp_path / "out/trials.json").unlink()
    write_report(tmp_path / "out", tmp_path / "old.csv")
    run_sweep(sweep, tmp_path / "out", tell=len)
    for (old,) in map(rows, ("old.csv", "out/differences.csv")):
        assert float(old["difference"]) == pytest.approx(abs(expected.mean), abs=1e-3)
        assert old["paired"] == "false"

    (tmp_path / "out/results.md").write_text("My notes")
    with pytest.raises(InputError, match=r"results\.md already exists"):
        run_sweep(sweep, tmp_path / "out")


DYING_LEARNER = """
import os, pathlib, signal, time
from metacl.learners import Prototypical

class Dying(Prototypical):
    def forward(self, episode):
        # The first run's worker is killed, and the second's sweep.
        if not pathlib.Path("died").exists():
            pathlib.Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
"""


def test_a_sweep_outlives_a_killed_worker_and_a_worker_does_not_outlive_it(toy_config, tmp_path):
    (tmp_path / "dying.py").write_text(DYING_LEARNER)
    sweep = write_sweep(tmp_path, set={"learner.kind": "dying:Dying"}, seeds=[0, 1])
    command = [sys.executable, "-m", "metacl", "sweep", sweep, "-o", "out"]
    # This returns only once every process that holds the output has ended.
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300, check=False)
    assert result.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("out/*.error.txt"))) == 1


def test_a_cluster_is_told_the_data_folder_of_the_environment(toy_config, tmp_path, monkeypatch):
    told = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METACL_DATA", ".")
    monkeypatch.setattr("metacl.training.sweep.on_ray", lambda *given: told.append(given[1]) or [])
    run_sweep(write_sweep(tmp_path), tmp_path / "out", ray_address="unused")
    assert told == [tmp_path]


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
    optional("ray")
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


def test_a_sweep_extends_one_in_another_folder_at_a_smaller_size(toy_config, tmp_path):
    write_sweep(
        tmp_path, set={"rates": {"window": 4, "beta": 0.2}}, seeds=[0, 1], grid={"steps": [40]}
    )
    (tmp_path / "small").mkdir()
    child = {
        "extends": "../sweep.yaml",
        "set": {"rates.beta": 0.7},
        "seeds": [5],
        "scale_steps": 0.25,
    }
    (tmp_path / "small/sweep.yaml").write_text(json.dumps(child))
    (job,) = unfold(tmp_path / "small/sweep.yaml", tmp_path / "out")
    config = job.config
    assert (config.steps, config.seed, config.rates.window, config.rates.beta) == (10, 5, 4, 0.7)
