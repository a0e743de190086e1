import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from metacl.data import Corpus
from metacl.episodes import BatchSampler, EpisodeSampler, Stage, TextPool, TripletSampler
from metacl.errors import InputError


def numbered(sizes, name=lambda number: number):
    """Each text is its row's number; the classes' rows are interleaved."""
    labels = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes)).tolist()
    return Corpus(map(str, range(len(labels))), map(name, labels))


def assert_labels_are_true(task):
    assert task.texts == [str(row) for row in task.rows]
    assert [task.classes[label] for label in task.labels] == [task.corpus[r][1] for r in task.rows]


@given(st.integers(1, 4), st.integers(1, 4), st.none() | st.integers(1, 9), st.data())
def test_any_episode_is_well_formed(shots, queries, max_queries, data):
    sizes = data.draw(st.lists(st.integers(shots + queries, 12), min_size=2, max_size=8))
    ways, seed = data.draw(st.integers(2, len(sizes))), data.draw(st.integers(0, 99))
    sampler = EpisodeSampler(numbered(sizes), shots, queries, max_queries, seed)
    for episode in sampler.draw(Stage(ways), 5):
        assert_labels_are_true(episode)
        assert len(set(episode.classes)) == ways
        assert len({*episode.support, *episode.queries}) == len(episode.texts)
        assert episode.support_labels.tolist() == np.repeat(range(ways), shots).tolist()
        assert len(episode.queries) == min(ways * queries, max_queries or 99)


def test_every_row_is_equally_likely_in_every_role():
    episodes = EpisodeSampler(numbered([5] * 4), shots=1, queries=2).draw(Stage(2), 8000)
    for position in range(6):
        counts = Counter(episode.texts[position] for episode in episodes)
        assert len(counts) == 20
        assert all(320 < count < 480 for count in counts.values())


@pytest.mark.parametrize("name", [str, lambda n: 10 * (7 - n), np.int16, torch.tensor])
def test_the_type_of_the_labels_does_not_change_the_episodes(name):
    def draw(corpus):
        return EpisodeSampler(corpus, 2, 1).draw(Stage(3), 4)

    for plain, named in zip(draw(numbered([4] * 5)), draw(numbered([4] * 5, name)), strict=True):
        assert named.texts == plain.texts
        assert named.classes == [name(label) for label in plain.classes]


@pytest.mark.parametrize("kind", [EpisodeSampler, TripletSampler, BatchSampler])
def test_a_sampler_has_its_own_random_state_which_it_can_resume(kind):
    def texts(sampler):
        return [task.texts for task in sampler.draw(Stage(3), 3)]

    corpus = numbered([9] * 5)
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    sampler, resumed = kind(corpus, 2, seed=1), kind(corpus, 2, seed=9)
    assert texts(sampler) == texts(kind(corpus, 2, seed=1)) != texts(kind(corpus, 2, seed=2))
    resumed.load_state_dict(sampler.state_dict())
    assert texts(resumed) == texts(sampler)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )


def test_impossible_episodes_name_the_class_or_stage_and_the_numbers():
    sampler = EpisodeSampler(numbered([9, 4, 9]), shots=3, queries=2)
    with pytest.raises(InputError, match=r"needs 5 .*3 shots \+ 2 queries.* class 1 has 4"):
        sampler.check(Stage(2), "stage 1")
    with pytest.raises(InputError, match="stage 3 needs 4 classes, but its data has 3"):
        sampler.check(Stage(4), "stage 3")


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6), st.booleans(), st.integers(0, 99))
def test_any_triplet_has_another_row_as_positive_and_another_class_as_negative(sizes, two, seed):
    sampler = TripletSampler(numbered([*sizes, 2]), 16, seed)
    for batch in sampler.draw(Stage(2 if two else None), 3):
        assert_labels_are_true(batch)
        (anchors, positives, _), labels = batch.rows.reshape(3, -1), batch.labels.view(3, -1)
        assert (anchors != positives).all()
        assert labels[0].equal(labels[1])
        assert (labels[0] != labels[2]).all()


def test_a_class_with_one_example_serves_as_a_negative():
    (batch,) = TripletSampler(numbered([3, 1, 3]), 200).draw(Stage(), 1)
    roles = [{batch.classes[label] for label in part} for part in batch.labels.view(3, -1)]
    assert roles == [{0, 2}, {0, 2}, {0, 1, 2}]


def test_triplets_from_40000_examples_take_no_memory_for_the_pairs():
    corpus = numbered([10_000] * 4)
    tracemalloc.start()
    TripletSampler(corpus).draw(Stage(), 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(corpus)


def test_batches_show_every_row_before_any_twice():
    batches = BatchSampler(numbered([4, 8]), 3).draw(Stage(), 4)
    assert sorted(row for batch in batches for row in batch.rows) == list(range(12))


def test_each_class_is_spread_evenly_along_a_pass():
    corpus = numbered([4, 8, 12])
    for batch in BatchSampler(corpus, 6).draw(Stage(), 12):
        assert batch.labels.bincount().tolist() == (corpus.sizes // 4).tolist()


def test_a_pool_has_four_fixed_variants_to_each_original_for_each_temperature():
    corpus = numbered([2, 2])
    pool = TextPool(corpus, lambda text, temperature, seed: f"{text} {temperature} {seed}")
    sampler = BatchSampler(corpus, 4, pool=pool)

    def drawn(temperature):
        batches = sampler.draw(Stage(temperature=temperature), 1000)
        return Counter(text for batch in batches for text in batch.texts)

    assert set(drawn(0)) == set(corpus.texts)
    mild, strong = drawn(0.1), drawn(0.5)
    assert len(mild) == len(strong) == 4 * 5
    assert set(mild) & set(strong) == set(corpus.texts)
    assert sum(mild[text] for text in corpus.texts) / 4000 == pytest.approx(0.2, abs=0.02)
