"""Choosing, saving and sharing a test's episodes, and the accuracy before adaptation."""

import json

import numpy as np
import pytest

from metacl import InputError, Run, load_config, meta_train
from metacl.encoders.base import evaluating
from metacl.episodes import load_episodes, save_episodes
from tests import toys


def untrained(toy_config, folder, **keys):
    return meta_train(load_config(toy_config, keys | {"steps": 0}), folder)


@pytest.mark.parametrize("options", [[], ["--none-rate", 0.3, "--ways", 2]])
def test_a_saved_test_gives_the_same_figures_and_stays_paired(toy_config, tmp_path, cli, options):
    run, file = untrained(toy_config, tmp_path / "run"), tmp_path / "episodes.json"
    test = ["meta-test", run.folder, "--json"]
    saved = cli(*test, *options, "--seed", 7, "--save-episodes", file)
    assert saved.code == 0
    assert cli(*test, "--episodes-from", file) == saved
    assert len(run.results()) == 1
    assert cli(*test, *options, "--seed", 8).out != saved.out
    assert len({result.episodes for result in run.results()}) == 2


def test_a_collections_saved_test_keeps_its_weights(toy_config, tmp_path):
    keys = json.loads(toy_config.read_text()) | {"steps": 0, "data": {}}
    keys["data"] = {"same_source": [["a", "b"]], "test_sources": ["a", "c"]}
    tasks = {name: toys.corpus(3 + n, seed=n) for n, name in enumerate("abcd")}
    run = meta_train(keys | {"test.shot_choices": [1, 2]}, tmp_path / "run", data=tasks)
    score = run.test(seed=3, save_episodes=tmp_path / "file")
    assert run.test(episodes_from=tmp_path / "file") == score != run.test()
    weights = np.concatenate([np.full(count, weight / count) for count, weight in score.strata()])
    assert weights @ score.accuracies == pytest.approx(score.accuracy)
    assert [weight for _, weight in score.strata()] == pytest.approx([1 / 8] * 4 + [1 / 4] * 2)


def test_a_second_run_takes_a_saved_test_with_or_without_its_descriptions(toy_config, tmp_path):
    words = [(f"class{n}", f"w{20 + 3 * n} w{21 + 3 * n}") for n in range(16)]
    table = toys.write_table(tmp_path / "words.csv", words, ("label", "description"))
    keys = {"data.descriptions_path": str(table), "learner.kind": "described"}
    first, second = (untrained(toy_config, tmp_path / str(n), **keys, seed=n) for n in (0, 1))
    first.test(seed=3, save_episodes=(file := tmp_path / "file"))
    told, untold = (second.test(episodes_from=file, descriptions=given) for given in (True, False))
    assert told == second.test(seed=3) != untold == second.test(seed=3, descriptions=False)


def test_a_file_of_ones_own_episodes_may_mix_sizes(toy_config, tmp_path):
    run = untrained(toy_config, tmp_path / "run")
    save_episodes([toys.episode(ways=ways) for ways in (2, 4, 3)], tmp_path / "file")
    with pytest.warns(match="of the test classes"):
        score = run.test(episodes_from=tmp_path / "file")
    with evaluating(run.learner):
        plain = [float(e.accuracy(run.learner(e).logits)) for e in load_episodes(tmp_path / "file")]
    assert score.accuracies == pytest.approx(plain)


def test_a_wrong_file_or_option_is_refused_and_nothing_is_lost(toy_config, tmp_path, cli):
    run, file = untrained(toy_config, tmp_path / "run"), tmp_path / "episodes.json"
    test, data = ["meta-test", run.folder], tmp_path / "toy.csv"
    before = data.read_bytes()
    assert "not a file of episodes" in cli(*test, "--save-episodes", data).refusal()
    assert "is the input" in cli(*test, "--data", data, "--save-episodes", data).refusal()
    assert "inside the input" in cli(*test, "--save-episodes", run.folder / "test.json").refusal()
    assert "not a file of episodes" in cli(*test, "--episodes-from", toy_config).refusal()
    assert data.read_bytes() == before and not run.results()
    assert [cli(*test, "--save-episodes", file).code for _ in "12"] == [0, 0]
    assert "decides the whole test" in cli(*test, "--episodes-from", file, "--ways", 3).refusal()
    assert "limit of 1,000,000" in cli(*test, "--episodes", 10**9).refusal()
    with pytest.raises(InputError, match="episodes"):
        run.test(episodes=0)


def test_a_learner_that_adapts_is_also_scored_before_it_does(toy_config, tmp_path, cli):
    def figures(kind):
        keys = {"learner.kind": kind, "test.episodes": 10}
        run = untrained(toy_config, tmp_path / kind, **keys)
        return json.loads(cli("meta-test", run.folder, "--json").out)

    proto, proto_maml, maml = map(figures, ["proto", "proto-maml", "maml"])
    assert "accuracy_before" not in proto
    assert proto_maml["accuracy_before"] == pytest.approx(proto["accuracy"])
    assert (
        maml["accuracy_before"] == pytest.approx(1 / 3)
        and maml["accuracy"] > maml["accuracy_before"]
    )
    assert "before adaptation 33.33%" in cli("meta-test", tmp_path / "maml").out


@pytest.mark.filterwarnings("ignore:the run is unfinished")
def test_a_kept_result_lapses_when_training_replaces_its_weights(toy_config, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    config = load_config(toy_config, {"steps": 10})
    with pytest.raises(KeyboardInterrupt):
        meta_train(config, tmp_path / "run", observer=interrupt)
    score = Run(tmp_path / "run").test(keep=True)
    (kept,) = Run(tmp_path / "run").results()
    assert kept.accuracies == list(score.accuracies) and len(kept.accuracies) == 50
    assert not meta_train(config, tmp_path / "run", resume=True).results()
