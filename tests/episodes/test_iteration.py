"""Samplers as PyTorch data sets, whose task N depends only on the seed, N and the content."""

import json
import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset

from metacl.data import Corpus
from metacl.data.tasks import Task
from metacl.episodes import (
    BatchSampler,
    CollectionSampler,
    EpisodeSampler,
    Stage,
    TextPool,
    TripletSampler,
    load_episodes,
    save_episodes,
)
from metacl.errors import InputError
from tests import toys


def pool(corpus):
    return TextPool(corpus, lambda text, temperature, seed: f"{text} {seed}")


def collection(corpus, **settings):
    """Three tasks, in the order in which the corpus first shows them."""
    names = dict.fromkeys(int(label[5:]) % 3 for label in corpus.classes)
    tasks = [Task(str(n), corpus.only(f"class{c}" for c in range(n, 12, 3)), "s") for n in names]
    return CollectionSampler(tasks, [1, 3], 2, none_rate=0.3, make_pool=pool, **settings)


SAMPLERS = {
    "episodes": lambda data, **more: EpisodeSampler(data, 2, 3, pool=pool(data), **more),
    "none": lambda data, **more: EpisodeSampler(data, 1, 3, 4, none_rate=0.3, **more),
    "triplets": lambda data, **more: TripletSampler(data, 8, pool=pool(data), **more),
    "collection": collection,
}


def shuffled(corpus):
    return corpus.take(np.random.default_rng(0).permutation(len(corpus)))


@pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
def test_task_n_depends_only_on_the_seed_n_and_the_content(make):
    corpus, stage = toys.corpus(), Stage(3, temperature=0.5)
    expected = make(corpus).draw(stage, 40)
    in_parts = make(shuffled(corpus))
    assert [task for count in (1, 7, 12) for task in in_parts.draw(stage, count)] == expected[:20]
    in_parts.draw(Stage(2), 5)
    assert in_parts.draw(stage, 15) == expected[25:]
    assert all(task not in expected for task in make(corpus, seed=1).draw(stage, 40))

    sampler = make(corpus, ways=3, episodes=40)
    assert list(sampler) == list(sampler) == make(corpus).draw(Stage(3), 40)
    assert (len(sampler), sampler[33]) == (40, list(sampler)[33])


def test_a_batch_depends_only_on_the_seed_its_number_and_the_content():
    corpus = toys.corpus()
    batches = islice(BatchSampler(shuffled(corpus), 50), 20)
    sampler = BatchSampler(corpus, 50)
    assert [batch.texts for batch in batches] == [sampler[n].texts for n in range(20)]


def test_a_seeds_episodes_stay_the_same_from_release_to_release():
    corpus = Corpus("abcdefghijkl", "xxxxyyyyzzzz")
    assert "".join(EpisodeSampler(corpus, 1, 2, ways=2)[1000].texts) == "faghcb"


def test_a_querys_position_says_nothing_of_its_class():
    episodes = EpisodeSampler(toys.corpus(), 1, 2, ways=3, episodes=3000)
    targets = torch.stack([episode.targets for episode in episodes])
    shares = torch.nn.functional.one_hot(targets).float().mean(0)
    assert (shares - 1 / 3).abs().max() < 0.035


def test_a_data_loaders_workers_give_each_episode_once_and_epochs_differ():
    sampler = EpisodeSampler(toys.corpus(), 2, ways=4, episodes=21)
    first = list(DataLoader(sampler, batch_size=None, num_workers=2))
    assert first == list(sampler)
    assert len({tuple(episode.texts) for episode in first}) == 21
    assert next(iter(DataLoader(sampler, batch_size=3))) == first[:3]
    sampler.set_epoch(1)
    assert all(episode not in first for episode in sampler)


def test_a_pickled_episode_leaves_the_corpus_behind():
    corpus = toys.corpus(per_class=500).described({"class1": "one"})
    episode = EpisodeSampler(corpus, 1, 1)[0]
    assert len(pickle.dumps(episode)) < 3000
    assert pickle.loads(pickle.dumps(episode)) == episode


def test_episodes_differ_in_anything_that_a_learner_sees():
    episode = toys.episode(spans=True)
    described = episode.corpus.described({episode.classes[0]: "words"})
    changes = {
        "texts": [str(text) for text in episode.texts],
        "labels": episode.labels.flip(0),
        "class_ids": episode.class_ids[::-1],
        "corpus": described,
        "task": "another",
    }
    assert episode == toys.episode(spans=True) != "an episode"
    assert all(replace(episode, **{name: value}) != episode for name, value in changes.items())


class Pictures(Dataset):
    """Like many data sets, it does not raise IndexError past its end."""

    def __len__(self):
        return 24

    def __getitem__(self, row):
        return np.full((2, 2), row % 24), np.int64(row % 4)


def test_any_data_set_with_labels_gives_episodes():
    points, labels = torch.arange(48.0).view(24, 2), torch.arange(24) % 4
    sampler = EpisodeSampler(TensorDataset(points, labels), 2, 3, ways=3)
    episode = sampler[5]
    rows = torch.stack(episode.texts)[:, 0] // 2
    assert (rows % 4).tolist() == [episode.classes[label] for label in episode.labels]
    backwards = TensorDataset(points.flip(0), labels.flip(0))
    assert EpisodeSampler(backwards, 2, 3, ways=3)[5] == episode != sampler[6]

    pictures = EpisodeSampler(Pictures(), 2, 3)[0]
    assert [p[0, 0] % 4 for p in pictures.texts] == [pictures.classes[n] for n in pictures.labels]
    corpus = toys.corpus()
    records = [{"text": text, "label": label} for text, label in corpus]
    assert EpisodeSampler(records, 1)[0] == EpisodeSampler(list(corpus), 1)[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Stage(0), "ways must be .* at least 2, not 0"),
        (lambda: Stage(-1), "ways must be"),
        (lambda: Stage(2.5), "ways must be a whole number"),
        (lambda: Stage(length=0), "length must be above 0"),
        (lambda: Stage(temperature=-1), "temperature must be"),
        (lambda: EpisodeSampler(toys.corpus(), 1, queries=0), "queries must be"),
        (lambda: EpisodeSampler(toys.corpus(), -1), "shots must be"),
        (lambda: EpisodeSampler(toys.corpus(), 1, max_queries=0), "max_queries must be"),
        (lambda: EpisodeSampler(toys.corpus(), 1, none_rate=1), "none_rate must be"),
        (lambda: CollectionSampler([Task("t", toys.corpus(), "s")], [1], 0), "queries must be"),
        (lambda: TripletSampler(toys.corpus(), 0), "size must be"),
        (lambda: EpisodeSampler(["a text"], 1), "must be an .input, label. pair"),
        (lambda: EpisodeSampler(TensorDataset(*torch.ones(2, 4, 3)), 1), "label must be one value"),
    ],
)
def test_what_can_give_no_episode_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_saved_episodes_come_back_equal(tmp_path):
    words = {label: f"about {label}" for label in toys.corpus().classes}
    episodes = [
        toys.episode(spans=True),
        EpisodeSampler(toys.corpus().described(words), 0, ways=2)[0],
        EpisodeSampler(Corpus("abcdé\ud7ff", [1, 1, 0, 0, 2.5, 2.5]), 1, 1)[0],
        *collection(toys.corpus(), ways=3, episodes=5),
    ]
    save_episodes(episodes, tmp_path / "test.json")
    assert load_episodes(tmp_path / "test.json") == episodes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": [0]}, "episode 0 .* one target"),
        ({"targets": [3, 0, 0, 0, 0, 0]}, '"none" queries last'),
        ({"queries": [99] * 6}, "beyond the file's"),
        ({"queries": [-1] * 6}, "not a file of episodes: episodes.0.queries.0"),
        ({"support": [[0], [1], [2, 3]]}, "equally many"),
        ({"classes": ["a", "a", "b"]}, "a class twice"),
    ],
)
def test_a_damaged_file_of_episodes_is_refused(tmp_path, change, message):
    path = tmp_path / "test.json"
    save_episodes([toys.episode()], path)
    content = json.loads(path.read_text())
    content["episodes"][0] |= change
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_episodes(path)
    path.write_text(json.dumps(content | {"format_version": 2}))
    with pytest.raises(InputError, match="upgrade"):
        load_episodes(path)
