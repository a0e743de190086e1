"""Training on a collection of tasks."""

import gzip
import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch

from metacl import InputError, Run, load_config, meta_train
from metacl.data import Corpus
from metacl.data.tasks import Task, balanced_sample, names_in_words
from metacl.episodes import CollectionSampler, Stage
from metacl.learners import MetricLearner, Prototypical
from metacl.training.builders.splits import build_splits
from metacl.training.scoring import EpisodeTest, RowTest
from tests import toys
from tests.training.test_resume import NOISY, assert_same_run, interrupt

NAMES = ["red_fox", "blueJay", "newt", "owl", "ox", "elk"]
HEADER = ("name", "source", "open", "Labels are words", "weight", "definition")
INDEX = [
    ("a1", "a", "true", "true", "", "Which animal?"),
    ("a2", "A", "TRUE", "false", "2", ""),
    ("b1", "b", "true", "true", "", ""),
    ("c1", "c", "false", "true", "", ""),
    ("d1", "d", "true", "true", "", ""),
    ("e1.csv", "e", "false", "true", "", ""),
]


def named(classes, per_class=8, seed=0):
    plain = toys.corpus(classes, per_class, seed)
    return Corpus(plain.texts, [NAMES[class_id] for class_id in plain.class_ids])


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "tasks").mkdir()
    for seed, name in enumerate(["a1", "a2", "b1", "c1", "e1"]):
        toys.write_table(folder / f"{name}.csv", named(2 + seed, seed=seed))
    lines = (json.dumps({"text": text, "label": label}) for text, label in named(3, seed=9))
    (folder / "d1.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (folder / "README.md").write_text("Not a task.")
    toys.write_table(folder / "index.csv", INDEX, HEADER)
    return folder


@pytest.fixture
def settings(folder):
    return {
        "data": {"tasks": str(folder), "validation_classes": 0, "test_classes": 0},
        "data.validation_sources": "d",
        "data.test_sources": ["c", "e"],
        "learner.kind": "described",
        "episodes.shot_choices": "0-1-3",
        "steps": 20,
    }


def split(folder, **keys):
    data = load_config("demo", {"data": {"tasks": "tasks", **keys}}).data
    parts = build_splits(data, 0, folder.parent).parts()
    return {name: {task.name: task for task in part.tasks} for name, part in parts.items()}


def names(folder, **keys):
    return {part: " ".join(tasks) for part, tasks in split(folder, **keys).items()}


def test_the_index_gives_sources_weights_definitions_and_names(folder):
    a1, a2 = (split(folder)["train"][name] for name in ("a1", "a2"))
    assert (a1.source, a1.weight, a1.definition) == ("a", 1, "Which animal?")
    assert a1.corpus.descriptions == {"red_fox": "red fox", "blueJay": "blue Jay"}
    assert (a2.source, a2.weight, a2.definition, a2.corpus.descriptions) == ("a", 2, None, {})
    (folder / "index.csv").unlink()
    assert split(folder)["train"]["a2"].source == "a2"


def test_only_names_that_say_something_are_words():
    classes = ["card_lost", "P17", 3, "3", "label_1", "label_2", "Yes.", "no", "猫"]
    assert names_in_words(classes) == {"card_lost": "card lost", "猫": "猫"}


def test_yes_and_no_are_words_among_many_classes():
    intents = ["yes", "no", *(f"order_{letter}" for letter in "abcdefghi")]
    assert list(names_in_words(intents)) == intents


def test_tasks_are_chosen_by_columns_and_names(folder):
    assert names(folder, where={"open": True}) == {"train": "a1 a2 b1 d1"}
    assert names(folder, where={"source": ["b", "c"], "open": None}) == {"train": "b1 c1"}
    assert names(folder, leave_out=["a", "[bc]1"]) == {"train": "d1 e1"}
    assert names(folder, train_where={"open": True}, test_sources="c", validation_sources="b") == {
        "train": "a1 a2 d1",
        "validation": "b1",
        "test": "c1",
    }
    joined = names(folder, same_source=[["a", "b"], ["e", "b"]], test_sources="b")
    assert joined == {"train": "c1 d1", "test": "a1 a2 b1 e1"}


def test_fewer_training_sources_are_a_subset_and_leave_the_held_out_alone(folder):
    held = {"validation_sources": 1, "test_sources": 1}
    splits = [split(folder, train_sources=count, **held) for count in (1, 2, 3)]
    sources = [{k: {t.source for t in part.values()} for k, part in s.items()} for s in splits]
    assert sources[0]["train"] < sources[1]["train"] < sources[2]["train"]
    assert all(each | {"train": 0} == sources[0] | {"train": 0} for each in sources)
    assert sorted(name for part in sources[2].values() for name in part) == list("abcde")


def test_a_capped_task_keeps_its_small_classes():
    corpus = Corpus(map(str, range(33)), "a" * 20 + "b" * 11 + "cc")
    sample = balanced_sample(corpus, 12)
    assert Counter(sample.labels) == {"a": 5, "b": 5, "c": 2}
    assert set(sample) < set(corpus)
    assert sample.texts == balanced_sample(corpus, 12).texts


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tasks": "nowhere"}, "no folder of tasks 'nowhere'"),
        ({"where": {"opne": True}}, "did you mean 'open'"),
        ({"where": {"open": "maybe"}}, "no task is left whose open is 'maybe'"),
        ({"leave_out": "z*"}, "unknown task or source"),
        ({"test_sources": "f"}, "unknown source 'f'"),
        ({"test_sources": "a", "validation_sources": "a"}, "'a' is in two of"),
        ({"test_sources": "c", "where": {"open": True}}, "whose tasks are all left out"),
        ({"test_sources": 5}, "no task is left to train on"),
        ({"train_sources": 6}, "only 5 are left"),
        ({"test_classes": 2}, "does not go with data.tasks"),
        ({"tasks": None, "test_sources": 2}, "needs data.tasks"),
    ],
)
def test_an_impossible_choice_is_refused(folder, keys, message):
    with pytest.raises(InputError, match=message):
        split(folder, **keys)


def test_a_bad_folder_gets_one_line_before_training(folder, tmp_path, cli):
    def refusal():
        result = cli("meta-train", "demo", "-o", tmp_path / "run", "--set", f"data.tasks={folder}")
        assert not (tmp_path / "run").exists()
        return result.refusal()

    toys.write_table(folder / "b1.csv", [("w1", "only"), ("w2", "only")])
    assert "'b1' has fewer than 2 classes" in refusal()
    (folder / "b1.csv").unlink()
    assert "line 4: the task 'b1' has no file" in refusal()
    toys.write_table(folder / "index.csv", [("a1", "heavy")], ("name", "weight"))
    assert "weight of 'a1' must be 0 or more" in refusal()
    shutil.rmtree(folder)
    folder.mkdir()
    assert "holds no tasks" in refusal()


def described(corpus):
    return corpus.described(names_in_words(corpus.classes))


def test_episodes_fit_their_task():
    uneven = Corpus(map(str, range(23)), ["owl"] * 10 + ["ox"] * 10 + ["elk"] * 3)
    tasks = [
        Task("wide", described(named(6)), "x", definition="Which?"),
        Task("uneven", described(uneven), "y"),
        Task("unnamed", named(2), "z"),
        Task("tiny", named(2, per_class=1), "z"),
    ]
    with pytest.warns(match=r"left out 1 task\(s\) \('tiny'\)"):
        sampler = CollectionSampler(tasks, [0, 1, 4], queries=3, max_texts=22)
    shapes = set()
    for episode in sampler.draw(Stage(5), 300):
        assert len(set(episode.rows)) == len(episode.texts) <= 22
        pairs = [episode.corpus[row] for row in episode.rows]
        labels = [episode.classes[label] for label in episode.labels]
        assert pairs == list(zip(episode.texts, labels, strict=True))
        assert episode.support_labels.tolist() == sorted([*range(episode.ways)] * episode.shots)
        assert episode.definition == ("Which?" if episode.task == "wide" else None)
        shapes.add((episode.task, episode.shots, episode.ways, len(episode.queries)))
    assert shapes == {
        *[("wide", 0, 5, 15), ("wide", 1, 5, 15), ("wide", 4, 3, 9)],
        *[("uneven", 0, 3, 9), ("uneven", 1, 3, 6), ("uneven", 4, 2, 6)],
        *[("unnamed", 1, 2, 6), ("unnamed", 4, 2, 6)],
    }


@pytest.mark.parametrize(("balance", "expected"), [(1, [0.5, 1.5, 1]), (0, [1, 3, 1])])
def test_sources_are_drawn_equally_often_unless_weighted(balance, expected):
    tasks = [Task("0", named(2), "a"), Task("1", named(2), "a", 3), Task("2", named(2), "b")]
    episodes = CollectionSampler(tasks, [1], source_balance=balance).draw(Stage(2), 1500)
    shares = np.bincount([int(episode.task) for episode in episodes]) / 1500
    assert shares == pytest.approx(np.divide(expected, sum(expected)), abs=0.04)


def test_weights_that_are_all_zero_are_refused():
    with pytest.raises(InputError, match="has the weight 0"):
        CollectionSampler([Task("0", named(2), "a", 0)], [1])


class Numbers(Prototypical):
    def embed(self, texts):
        return torch.tensor([[float(text)] for text in texts])


def test_the_score_is_a_mean_over_sources():
    learner = Numbers(None, descriptions=True)
    learner.weight = torch.nn.Parameter(torch.zeros(1))
    right, wrong = (Corpus("1199", "aabb", dict(zip("ab", n, strict=True))) for n in ("19", "91"))
    tasks = [Task("r1", right, "x"), Task("r2", right, "x"), Task("w", wrong, "y")]
    score = EpisodeTest.draw_from_tasks(tasks, ways=5, shots=[0, 1], count=12).score(learner)
    assert score.by_task() == {"r1": {0: 1, 1: 1}, "r2": {0: 1, 1: 1}, "w": {0: 0, 1: 1}}
    assert (score.accuracy, score.by_shots()[0].accuracy, score.count) == (0.75, 0.5, 12)


def test_a_score_that_couples_the_classes_sees_them_all_when_their_sizes_differ():
    class Centred(Numbers):
        def score(self, support, queries, described=None):
            centre = support.mean((-3, -2))
            return (queries - centre) @ (support.mean(-2) - centre).mT

    train = Corpus(["9", "3", "10", "3", "11"], "babab")
    assert issubclass(Centred, MetricLearner)
    assert RowTest(train, Corpus(["6.4", "6.6"], "ab")).score(Centred(None)).accuracy == 1


def test_a_run_reports_each_held_out_task_without_its_folder(
    toy_config, settings, folder, tmp_path, cli
):
    run = meta_train(load_config(toy_config, settings), tmp_path / "run")
    validation = run.metrics()[-1]["validation"]
    assert validation["shots"] == validation["tasks"]["d1"]
    assert list(validation["shots"]) == ["0", "1", "3"]
    other = cli("meta-test", run.folder, "--data", folder, "--shots", 0, "--episodes", 5)
    assert "trained on 2 test source(s)" in other.err
    assert "left out 1 task(s) ('a2')" in other.err
    shutil.rmtree(folder)
    lines = cli("meta-test", run.folder).out.splitlines()
    assert lines[0].split() == ["task", "0-shot", "1-shot", "3-shot"]
    assert [line.split()[0] for line in lines[1:]] == ["c1", "e1", "mean", "accuracy"]
    answer = json.loads(cli("meta-test", run.folder, "--json", "--shots", 3).out)
    assert [(each["task"], each["ways"]) for each in answer["tasks"]] == [("c1", 3), ("e1", 3)]
    assert answer["accuracy"] - answer["ci95"] > 1 / 3
    assert cli("report", run.folder).code == 0


@pytest.mark.parametrize("kind", ["proto", "maml", "triplet", "mlman"])
def test_a_learner_that_needs_examples_refuses_zero_shots(toy_config, settings, tmp_path, kind):
    with pytest.raises(InputError, match="cannot take 0 shots"):
        meta_train(load_config(toy_config, settings | {"learner.kind": kind}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_one_corpus_can_vary_its_shots_and_be_tested_at_zero(toy_config, tmp_path):
    words = [(f"class{n}", f"w{20 + 3 * n} w{21 + 3 * n} w{22 + 3 * n}") for n in range(16)]
    path = toys.write_table(tmp_path / "words.csv", words, ("label", "description"))
    keys = {"data.descriptions_path": str(path), "episodes.shot_choices": [0, 2], "steps": 10}
    run = meta_train(load_config(toy_config, keys | {"learner.kind": "described"}), tmp_path / "r")
    assert run.test(shots=0).accuracy > 0.5
    with pytest.raises(InputError, match="has no description"):
        run.test(shots=0, descriptions=False)


def test_a_run_on_tasks_resumes_exactly(toy_config, settings, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    learner = {"learner.kind": "proto", "learner.descriptions": True}
    config = load_config(toy_config, settings | NOISY | learner)
    for _ in meta_train(config, tmp_path / "whole").metrics():
        with pytest.raises(KeyboardInterrupt):
            meta_train(config, tmp_path / "broken", resume=True, observer=interrupt)
    assert_same_run(tmp_path / "broken", tmp_path / "whole")
    assert not any(record["undone"] for record in Run(tmp_path / "whole").metrics())
    toys.write_table(folder / "b1.csv", named(4, seed=77))
    with pytest.raises(InputError, match="the train data changed"):
        meta_train(config, tmp_path / "broken", resume=True)


def test_patterns_weigh_tasks_and_a_cap_limits_each_class(folder):
    usual = split(folder)["train"]
    chosen = min(usual)
    keys = {"weights": {f"{chosen}*": 3}, "rows_per_label": 2}
    for task in split(folder, **keys)["train"].values():
        assert task.weight == usual[task.name].weight * (3 if task.name.startswith(chosen) else 1)
        assert task.corpus.sizes.max() == 2


@pytest.mark.parametrize(("classes", "ways", "texts"), [(2, 2, 16), (3, 3, 15), (9, 4, 16)])
def test_a_filled_episode_has_as_many_queries_as_fit(classes, ways, texts):
    tasks = [Task("task", toys.corpus(classes), "source")]
    (episode,) = CollectionSampler(tasks, [2], 2, max_texts=16, fill=True).draw(Stage(8), 1)
    assert (episode.ways, len(episode.texts)) == (ways, texts)
