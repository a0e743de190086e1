import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from metacl.data import Corpus
from metacl.episodes import EpisodeSampler, Stage
from metacl.learners import DescribedPrototypes, check_learner
from metacl.learners.metric.memory import TrainingMemory
from tests import toys


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_the_memory_keeps_the_newest_rows_and_their_deviations_from_their_class():
    memory = TrainingMemory(capacity=3, size=1)
    memory.remember(torch.tensor([[1.0], [3.0]]), torch.tensor([0, 0]))
    memory.remember(torch.tensor([[10.0], [20.0]]), torch.tensor([1, 1]))
    assert memory.embeddings.flatten().tolist() == [10, 20, 1]
    assert memory.deviations.flatten().tolist() == [-5, 5, -1]


def test_an_empty_memory_changes_nothing():
    embeddings, hubness = TrainingMemory(4, 2)(torch.eye(2))
    assert embeddings.equal(torch.eye(2)) and not hubness.any()


@pytest.mark.parametrize("capacity", [40, 500])
def test_scores_follow_the_formulas_whenever_the_memory_changes(capacity):
    plain = toys.corpus(classes=5)
    corpus = Corpus(plain.texts, plain.labels, {"class0": "w20 w21", "class1": "w23"})
    learner = DescribedPrototypes(toys.glove(dropout=0), 7, 0.5, memory=capacity).double()
    seen, deviations = np.empty((0, 12)), np.empty((0, 12))

    def raw(texts):
        return unit(learner.encoder(texts).detach().numpy())

    for episode in EpisodeSampler(corpus, 2, 2).draw(Stage(5), 3):
        learner.train()(episode)
        new, labels = raw(episode.texts), episode.labels.numpy()
        means = np.stack([new[labels == label].mean(0) for label in labels])
        seen, deviations = np.vstack([new, seen]), np.vstack([new - means, deviations])
        covariance = deviations[:capacity].T @ deviations[:capacity]
        whitening = np.linalg.inv(sqrtm(covariance + 20 * covariance.trace() / 12 * np.eye(12)))
        remembered = unit(seen[:capacity] @ whitening)

        def corrected(texts, whitening=whitening, remembered=remembered):
            vectors = unit(raw(texts) @ whitening)
            return vectors, np.sort(vectors @ remembered.T)[:, -len(remembered) // 20 :].mean(1)

        queries, query_hubness = corrected(episode.queries)
        columns = []
        for number, words in enumerate(episode.descriptions):
            texts = episode.support[2 * number : 2 * number + 2] + ([words] if words else [])
            (vectors, hubness), weights = corrected(texts), np.array([1, 1, 0.5])[: len(texts)]
            correction = (query_hubness + np.average(hubness, weights=weights)) / 2
            columns.append(7 * (queries @ unit(weights @ vectors) - correction))
        found = learner.eval()(episode).logits.detach().numpy()
        np.testing.assert_allclose(found, np.transpose(columns), atol=1e-8)


def test_the_memory_leaves_training_as_it_is():
    encoder, episode = toys.glove(dropout=0), toys.episode()
    learners = [DescribedPrototypes(encoder, memory=size) for size in (0, 50)]
    for _ in range(2):
        assert learners[0](episode).loss == learners[1](episode).loss


@pytest.mark.parametrize("none_rate", [0, 0.3])
def test_a_learner_with_a_memory_keeps_the_contract(none_rate):
    check_learner(lambda: DescribedPrototypes(toys.glove(), memory=16), toys.corpus(), 2, none_rate)
