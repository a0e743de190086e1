"""The papers' studies: their sweeps, the time that they announce, and their verdicts."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.studies import running
from benchmarks.tables.cells import read_cells
from benchmarks.tables.metaclslr import OPTIMISERS, TOPICS
from benchmarks.tables.verdicts import Claim, shared_noise
from metacl import meta_train
from metacl.training.builders.instances import build_learner
from metacl.training.builders.plan import build_rates
from metacl.training.sweep.jobs import unfold
from tests import toys

STUDIES = Path(__file__).parents[2] / "benchmarks/studies"


def names(size):
    return sorted(path.stem for path in STUDIES.glob(f"{size}/[!_]*.yaml"))


def jobs_of(study, folder):
    return list(unfold(STUDIES / f"{study}.yaml", folder))


@pytest.mark.parametrize("name", names("paper"))
def test_a_study_repeats_no_run(tmp_path, name):
    jobs = jobs_of(f"paper/{name}", tmp_path)
    assert len({job.result for job in jobs}) == len(jobs) > 0


@pytest.mark.parametrize("study", [name for name in running.AFFORDABLE if "paper/" in name])
def test_a_study_s_learners_accept_their_settings(tmp_path, study):
    for config in {job.cell: job.config for job in jobs_of(study, tmp_path)}.values():
        rates = build_rates(config, build_learner(config, toys.glove(), []))
        assert rates.rates.min() > 0


@pytest.mark.parametrize("name", names("cpu"))
def test_a_short_study_has_the_variants_of_the_full_one(tmp_path, name):
    paper, cpu = (jobs_of(f"{size}/{name}", tmp_path) for size in ("paper", "cpu"))
    assert {job.cell[1] for job in cpu} == {job.cell[1] for job in paper}
    assert sum(job.config.steps for job in cpu) < sum(job.config.steps for job in paper)


@pytest.mark.parametrize(
    ("study", "search"),
    [
        ("ablation", "fewrel-rate"),
        *((name, f"{name}-rate") for name in ("20news", "dbpedia", "20news-maml", "dbpedia-maml")),
    ],
)
def test_a_baseline_has_the_rate_that_validated_best(tmp_path, study, search):
    best = max(read_cells(f"paper/{search}"), key=lambda cell: cell.validation)
    searched = {job.cell: job.config for job in jobs_of(f"paper/{search}", tmp_path)}
    plain = [job.config for job in jobs_of(f"paper/{study}", tmp_path) if job.cell[1] == "plain"]
    assert plain[0].rates == searched[best.config, best.setting].rates


@pytest.mark.parametrize("data", TOPICS)
def test_every_maml_starts_at_the_inner_rate_that_validated_best(tmp_path, data):
    tried = [cell for cell in read_cells("paper/maml-inner-rate") if data in cell.config]
    jobs = jobs_of(f"paper/{data}-maml-rate", tmp_path) + jobs_of(f"paper/{data}-maml", tmp_path)
    best = max(tried, key=lambda cell: cell.validation)
    assert {job.config.learner.inner_rate for job in jobs} == {float(best.setting)}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_rival_optimiser_has_the_rate_that_validated_best(tmp_path, name):
    tried = [cell for cell in read_cells("paper/optimisers-rate") if name in cell.setting]
    best = max(tried, key=lambda cell: cell.validation)
    searched, chosen = (
        {job.cell[1]: job.config.rates for job in jobs_of(study, tmp_path)}
        for study in ("paper/optimisers-rate", "paper/optimisers")
    )
    assert chosen[name] == searched[best.setting]


def test_the_time_left_counts_only_steps_that_are_still_to_do(toy_config, tmp_path, monkeypatch):
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(json.dumps({"configs": [str(toy_config)], "seeds": [0, 1, 2]}))
    finished, stopped, new = jobs = list(unfold(sweep, tmp_path))
    finished.result.write_text("{}")

    def stop(record, _):
        if record["step"] == 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        meta_train(stopped.config, stopped.folder, observer=stop)
    assert running.seconds_a_step(new) > 0
    monkeypatch.setattr(running, "seconds_a_step", lambda job: 360)
    assert running.hours_left(jobs) == pytest.approx((25 + 40) / 10)
    assert running.hours_left([finished]) == 0


def test_one_claim_has_the_interval_of_a_paired_t_test():
    better, worse = np.random.default_rng(0).normal(size=(2, 5))
    low, high = stats.ttest_rel(better, worse).confidence_interval()
    for noise in (None, shared_noise([better, worse])):
        claim = Claim("", list(better - worse), noise=noise)
        assert claim.half_width(1) == pytest.approx((high - low) / 2)


def test_verdicts_are_seldom_false_and_show_the_smallest_effect_four_times_in_five():
    random, trials, methods = np.random.default_rng(0), 600, 9
    false, shown = 0, 0
    tables = random.normal(size=(trials, methods, 3)) + random.normal(0, 5, (trials, 1, 3))
    claims = [
        [Claim("", list(own - table[0]), noise=shared_noise(table)) for own in table[1:]]
        for table in tables
    ]
    effect = np.mean([study[0].smallest_effect(methods - 1) for study in claims])
    for study in claims:
        false += any(claim.verdict(len(study)) != "within noise" for claim in study)
        real = Claim("", [each + effect for each in study[0].differences], noise=study[0].noise)
        shown += real.verdict(len(study)) == "held"
    assert false / trials < 0.07
    assert shown / trials == pytest.approx(0.8, abs=0.06)
