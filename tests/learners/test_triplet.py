import pytest
import torch
from pytorch_metric_learning import distances as peer_distances
from pytorch_metric_learning import losses, miners, reducers

from metacl.data import Corpus
from metacl.episodes import Curriculum, Stage, TripletSampler
from metacl.errors import MetaclWarning
from metacl.learners import TripletNetwork
from metacl.learners.metric.distances import DISTANCES
from metacl.learners.metric.mining import MINERS, choose, triplet_loss
from metacl.rates import FixedRates
from metacl.training.loop import Trainer
from metacl.training.scoring import RowTest
from tests import toys

PEERS = {
    "cosine": peer_distances.CosineSimilarity(),
    "euclidean": peer_distances.LpDistance(normalize_embeddings=False),
    "squared": peer_distances.LpDistance(normalize_embeddings=False, power=2),
}


def peer_loss(name, points, labels, triplets):
    loss = losses.TripletMarginLoss(0.4, distance=PEERS[name], reducer=reducers.MeanReducer())
    return loss(points, labels, triplets)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("miner", ["hard", "semi-hard", "hardest"])
def test_mined_sets_and_losses_match_pytorch_metric_learning(name, miner):
    points, labels = torch.randn(18, 4).double(), torch.arange(18) % 9
    distances, same = DISTANCES[name](points, points), labels[:, None] == labels
    anchors, positives = (same & ~torch.eye(18, dtype=torch.bool)).nonzero().T
    to_positive = distances[anchors, positives]
    to_candidate = distances.masked_fill(same, torch.inf)[anchors]
    pairs, negatives = MINERS[miner](to_positive[:, None], to_candidate, 0.4).nonzero().T

    if miner == "hardest":
        peer = miners.BatchHardMiner(distance=PEERS[name])
    else:
        kind = "all" if miner == "hard" else "semihard"
        peer = miners.TripletMarginMiner(0.4, kind, distance=PEERS[name])
    expected = peer(points, labels)
    ours = torch.stack([anchors[pairs], positives[pairs], negatives], 1).tolist()
    assert ours
    assert sorted(ours) == sorted(torch.stack(expected, 1).tolist())
    loss = triplet_loss(to_positive[pairs], to_candidate[pairs, negatives], 0.4)
    torch.testing.assert_close(loss, peer_loss(name, points, labels, expected))


def test_random_sampling_trains_on_the_drawn_triplets():
    learner = TripletNetwork(toys.glove(), miner="random").eval()
    (batch,) = TripletSampler(toys.corpus(), 16).draw(Stage(), 1)
    outcome, triplets = learner(batch), torch.arange(48).view(3, 16).unbind()
    expected = peer_loss("cosine", outcome.embeddings, batch.labels, triplets)
    torch.testing.assert_close(outcome.loss, expected)


def test_an_episodes_queries_are_anchors_among_its_support():
    learner, episode = TripletNetwork(toys.glove(), miner="hardest").eval(), toys.episode()
    outcome = learner(episode)
    support, queries = episode.split(outcome.embeddings)
    terms = []
    for query, target in zip(queries, episode.targets.tolist(), strict=True):
        distances = 1 - torch.cosine_similarity(support, query, dim=-1)
        nearest_other = min(distances[c].min() for c in range(3) if c != target)
        terms += [(positive - nearest_other + 0.4).relu() for positive in distances[target]]
    torch.testing.assert_close(outcome.loss, torch.stack(terms).mean())
    torch.testing.assert_close(outcome.logits, learner.score(support, queries))


def test_a_negative_is_chosen_evenly_among_the_accepted():
    chosen, found = choose(torch.tensor([[0, 1, 0, 1, 1], [0, 0, 0, 0, 0]]).bool().repeat(3000, 1))
    assert found.tolist() == [True, False] * 3000
    assert chosen[found].bincount().tolist() == pytest.approx([0, 1000, 0, 1000, 1000], rel=0.1)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("miner", MINERS)
def test_with_no_violation_the_loss_is_zero_and_the_gradient_finite(miner, distance):
    learner = TripletNetwork(toys.glove(), margin=1e-9, miner=miner, distance=distance).eval()
    (batch,) = TripletSampler(Corpus(["w1", "w1", "w2", "w2"], "aabb"), 4).draw(Stage(), 1)
    loss = learner(batch).loss
    loss.backward()
    assert loss == 0
    assert all(gradient.isfinite().all() for gradient in toys.gradients(learner).values())


def test_a_class_with_one_example_is_still_predicted():
    train = Corpus(["w1 w2", "w3 w4", "w5 w6", "w7 w8"], ["many", "many", "many", "single"])
    assert RowTest(train, train.only(["single"])).score(TripletNetwork(toys.glove())).accuracy == 1


def test_a_collapse_under_the_hardest_negatives_is_named():
    texts = toys.corpus().texts
    noise = Corpus(texts, torch.randint(4, [len(texts)]))
    learner = TripletNetwork(toys.glove(), hidden=8, size=4, dropout=0.0, miner="hardest")
    rates = FixedRates(learner, "adam", 0.1)
    with pytest.warns(MetaclWarning, match="collapsed"):
        Trainer(learner, TripletSampler(noise), Curriculum([Stage()], 200), rates).run()
