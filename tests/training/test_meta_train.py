import json
import math

import pytest
import torch
from filelock import FileLock

from metacl import InputError, Run, load_config, meta_train
from metacl.training.builders.instances import build_augmenter
from metacl.training.config.loading import bundled_names
from tests import toys

TRIPLETS = {"learner.kind": "triplet", "episodes.kind": "triplets"}


def train(config, folder, overrides=(), **options):
    return meta_train(load_config(config, overrides), folder, **options)


def column(run, key):
    return [record[key] for record in run.metrics()]


def test_training_helps_on_unseen_classes_and_keeps_the_best_weights(toy_config, tmp_path):
    # The toy words come in any order, so a wider window would only learn its training texts.
    settings = {"encoder.window": 1, "encoder.hidden": 64, "steps": 300, "test.episodes": 300}
    before = train(toy_config, tmp_path / "before", settings | {"steps": 0})
    run = train(toy_config, tmp_path / "after", settings)
    trained, untrained = run.test(), before.test()
    assert trained.accuracy - trained.ci95 > untrained.accuracy + untrained.ci95
    assert trained.loss < 0.9 * untrained.loss
    assert column(run, "ways") == [3] * 30 + [4] * 30

    validated = [record for record in run.metrics() if "validation" in record]
    best = max(validated, key=lambda record: record["validation"]["accuracy"])["step"]
    seen = {}

    def keep(record, trainer):
        seen[record["step"]] = {n: w.clone() for n, w in trainer.learner.state_dict().items()}

    train(toy_config, tmp_path / "again", settings, observer=keep)
    torch.testing.assert_close(run.weights(), seen[best], rtol=0, atol=0)
    torch.testing.assert_close(Run(run.folder, which="last").weights(), seen[300], rtol=0, atol=0)


@pytest.mark.parametrize("off", [None, "curriculum.enabled", "rates.task", "rates.layers"])
def test_each_mechanism_switches_off_alone(toy_config, tmp_path, off):
    run = train(toy_config, tmp_path / "run", {off: False} if off else {})
    is_on = {
        "curriculum.enabled": set(column(run, "ways")) != {3},
        "rates.task": set(column(run, "coefficient")) != {1},
        "rates.layers": len({rates["words"] for rates in column(run, "rates")}) > 1,
    }
    assert is_on == {name: name != off for name in is_on}


@pytest.mark.parametrize("kind", ["sgd", "adam", "adamw", "rmsprop", "adadelta"])
def test_changing_only_the_kind_of_rates_is_valid(toy_config, tmp_path, kind):
    run = train(toy_config, tmp_path / "run", {"rates.kind": kind})
    assert set(column(run, "coefficient")) == {1}
    assert not any(column(run, "undone"))


def test_a_far_too_high_rate_is_cut_and_no_nan_is_saved(toy_config, tmp_path):
    run = train(toy_config, tmp_path / "run", {"rates.initial": 0.9, "steps": 100})
    assert column(run, "undone")[0] and not column(run, "undone")[-1]
    assert all(weight.isfinite().all() for weight in run.weights().values())
    assert "NaN" not in (run.folder / "metrics.jsonl").read_text()


def test_a_plateau_moves_the_stage_on_and_needs_validation_data(toy_config, tmp_path):
    plateau = {"curriculum.advance": "plateau", "rates.kind": "sgd", "rates.initial": 1e-30}
    assert column(train(toy_config, tmp_path / "run", plateau), "ways") == [3] * 6 + [4] * 2
    with pytest.raises(InputError, match="need validation data"):
        train(toy_config, tmp_path / "other", plateau | {"data.validation_classes": 0})


def shout(text, temperature, seed, suffix):
    return text + suffix


@pytest.mark.parametrize("task", [{}, TRIPLETS], ids=["episodes", "triplets"])
def test_both_papers_at_once_with_a_users_augmenter(toy_config, tmp_path, task):
    settings = {"augment": {"kind": f"{__name__}:shout", "suffix": " w0"}}
    drawn = []

    def peek(record, trainer):
        (task,) = trainer.sampler.draw(trainer.curriculum.stage, 1)
        drawn.append(not set(task.texts) <= set(task.corpus.texts))

    settings |= task | {"curriculum.schedule": "two-stage"}
    run = train(toy_config, tmp_path / "run", settings, observer=peek)
    stages = list(zip(column(run, "ways"), column(run, "temperature"), strict=True))
    assert stages == [(3, 0)] * 4 + [(4, 0.5)] * 4
    assert drawn == [False] * 3 + [True] * 5
    assert len({rates["convolution"] for rates in column(run, "rates")}) > 1


def test_switchout_takes_its_words_from_the_training_texts(toy_config):
    augmenter = build_augmenter(load_config(toy_config, {"augment.kind": "switchout"}), ["a b"])
    assert set(augmenter("w1 " * 30, 1.0, 0).split()) == {"a", "b"}


@pytest.mark.parametrize(
    "task", [TRIPLETS, {"learner.kind": "cross-entropy", "episodes.kind": "batch"}]
)
def test_data_split_by_rows_is_tested_on_every_row(toy_config, tmp_path, bert, task):
    test = toys.write_table(tmp_path / "test.csv", toys.corpus(classes=16, per_class=3, seed=1))
    data = {"rows_per_class": 8, "test_path": str(test), "validation_classes": 0, "test_classes": 0}
    settings = {
        "data": data,
        "encoder": {"kind": "transformer", "model": bert, "frozen": True},
        "rates": {"kind": "adam", "initial": 0.01, "window": 50},
        "curriculum.enabled": False,
        "episodes.size": 32,
        "validation.every": 100,
        "steps": 200,
    }
    run = train(toy_config, tmp_path / "run", task | settings)
    watching = train(toy_config, tmp_path / "watching", task | settings | {"test.watch_rows": 99})
    torch.testing.assert_close(watching.weights(), run.weights(), rtol=0, atol=0)
    assert column(watching, "watched")[-1] == Run(run.folder, which="last").test().accuracy
    assert (run.test().count, run.manifest["data"]["validation"]["rows"]) == (48, 32)
    assert run.test().accuracy > 0.3
    with pytest.warns(match="left out 1 class"):
        assert run.test(run.corpus("test").take(range(46)), 3, 1, episodes=7).count == 7


def test_a_run_starts_from_another_runs_weights(toy_config, tmp_path):
    first = train(toy_config, tmp_path / "first")
    settings = {"init": str(first.folder), "steps": 0, "seed": 1, "learner.kind": "hatt"}
    second = train(toy_config, tmp_path / "second", settings | {"encoder.train_words": False})
    assert all(second.weights()[name].equal(weight) for name, weight in first.weights().items())
    assert not second.learner.encoder.words.weight.requires_grad
    with pytest.raises(InputError, match=r"encoder\.convolution.* no place of its shape"):
        train(toy_config, tmp_path / "third", settings | {"encoder.hidden": 5})
    with pytest.warns(match="trained on 1 of the test classes"):
        train(toy_config, tmp_path / "third", settings | {"data.test_classes": 8})


class BagOfWords(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Linear(len(toys.WORDS), 8)

    def forward(self, texts):
        return self.words(
            torch.tensor([[float(w in t.split()) for w in toys.WORDS] for t in texts])
        )


class FromTheDataFolder(BagOfWords):
    def __init__(self, data_dir):
        super().__init__()
        assert (data_dir / "toy.csv").exists()


def test_a_users_encoder_gets_the_data_folder_on_resuming_and_testing_too(toy_config, tmp_path):
    config = load_config(toy_config, {"encoder": {"kind": f"{__name__}:FromTheDataFolder"}})
    for _ in range(2):
        run = meta_train(config, tmp_path / "run", tmp_path, resume=True)
    assert run.metrics()[-1]["step"] == 40
    assert run.test(episodes=2).count == 2


def test_an_empty_corpus_is_not_taken_for_the_runs_own_test_data(toy_config, tmp_path):
    with pytest.raises(InputError, match="no labelled texts"):
        train(toy_config, tmp_path / "run", {"steps": 0}).test(toys.corpus(classes=0))


def test_a_users_encoder_serves_maml_or_is_told_what_it_lacks(toy_config, tmp_path):
    own = {"encoder": {"kind": f"{__name__}:BagOfWords"}, "steps": 10}
    assert train(toy_config, tmp_path / "run", own | {"learner.kind": "maml"}).test().accuracy > 0.5
    with pytest.raises(InputError, match=r"needs more of its encoder.*'size'"):
        train(toy_config, tmp_path / "other", own | {"learner.kind": "hatt"})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"curriculum.ways": [3, 10]}, "stage 2 of the curriculum needs 10 classes, .* has 9"),
        ({"episodes.shots": 9}, "needs 11 examples a class .* 'class.*' has 10"),
        ({"test.ways": 5}, "a test episode needs 5 classes"),
        ({"test.ways": 4, "rates.gamma": 1}, "stage 1 of the curriculum has 3 ways against 4"),
        ({"episodes.kind": "triplets"}, "proto learner cannot train on"),
        ({"learner.kind": "hatt", "test.shots": 1}, "built for 2 shots"),
        ({"learner.kind": "cross-entropy"}, "fixed classes"),
        ({"learner.kind": "os.path"}, "not a class"),
        ({"validation.every": 1}, "too short"),
        ({"test.watch_rows": 10}, "split by rows"),
        ({"device": "meta"}, "unknown device"),
        ({"curriculum.ways": 50, "encoder.vectors": "gone.txt"}, "needs 50 classes"),
        ({"curriculum.schedule": "anti", "augment.kind": f"{__name__}:shout"}, "'suffix'"),
        ({"data.path": "gone.csv"}, "gone.csv"),
        ({"encoder.vectors": "gone.txt"}, "gone.txt is missing"),
        ({"rates.initial": [0.1] * 3}, "3 initial rates for 2 layer groups"),
    ],
)
def test_an_impossible_run_is_refused_and_leaves_no_folder(
    toy_config, tmp_path, overrides, message
):
    with pytest.raises(InputError, match=message):
        train(toy_config, tmp_path / "run", overrides)
    assert not (tmp_path / "run").exists()


def test_a_folder_is_never_overwritten_or_shared(toy_config, tmp_path):
    run = train(toy_config, tmp_path / "run")
    with pytest.raises(InputError, match="already holds a run"):
        train(toy_config, run.folder)
    with pytest.raises(InputError, match="not an empty folder"):
        train(toy_config, tmp_path)
    with FileLock(run.folder / ".lock"), pytest.raises(InputError, match="another process"):
        train(toy_config, run.folder, resume=True)


def test_a_users_learner_is_imported_only_on_their_say_so(toy_config, tmp_path, cli):
    kind = {"learner.kind": "examples.own_learner:MatchingNetwork", "learner.sharpness": 5}
    run = train(toy_config, tmp_path / "run", kind)
    assert run.learner.sharpness == 5
    assert "--trust-code" in cli("meta-test", run.folder).refusal()
    result = json.loads(cli("meta-test", run.folder, "--trust-code", "--json").out)
    assert result["accuracy"] == run.test().accuracy


def test_no_bundled_config_discards_its_updates():
    assert {load_config(name).rates.mode for name in bundled_names()} == {"online"}


@pytest.mark.parametrize("name", [name for name in bundled_names() if name.startswith("paper/")])
def test_the_papers_configs_are_faithful_and_run(tmp_path, bert, name):
    """On toy data, with a toy standing in for BERT-base."""
    config = load_config(name)
    assert (config.rates.mode, config.rates.gradient, config.steps) == ("online", "exact", 30000)
    if name.endswith("maml"):
        assert (config.learner.kind, config.learner.inner_rates) == ("maml", "paper")
    data = toys.write_fewrel(tmp_path / "data.json", toys.corpus(classes=20))
    small = {"steps": 6, "data.path": str(data)}
    if name.endswith("bert"):
        assert config.encoder.model.endswith("bert-base-uncased")
        small["encoder.model"] = bert
    else:
        small["encoder.vectors"] = str(toys.write_vectors(tmp_path / "vectors.txt"))
    hypergradients = []
    run = train(
        name,
        tmp_path / "run",
        small | {"rates.initial": 1e-5},
        observer=lambda _, trainer: hypergradients.append(trainer.rates.hypergradient),
    )
    assert column(run, "ways") == config.curriculum.ways
    assert all(map(math.isfinite, column(run, "loss")))
    assert all(each.isfinite().all() and each.any() for each in hypergradients)


@pytest.mark.parametrize("policy", ["bounded", "paper"])
def test_a_last_window_that_diverges_is_recorded_as_undone(toy_config, tmp_path, policy):
    def break_the_last_window(record, trainer):
        if record["step"] == 15:
            trainer.learner.scale = float("nan")

    config = load_config(toy_config, {"steps": 20, "rates.policy": policy, "validation.every": 0})
    *earlier, last = meta_train(config, tmp_path / "run", observer=break_the_last_window).metrics()
    assert (last["undone"], last["loss"]) == (True, None)
    assert not any(record["undone"] for record in earlier)
