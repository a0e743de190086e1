"""MAML with learn2learn on pictures of digits. The comments that start with "metacl" mark what it
adds to the usual loop. It trains on the digits 0 to 5, and tests on 6 to 9.
"""

import learn2learn as l2l
import torch
import torch.nn.functional as F
from learn2learn.data.transforms import FusedNWaysKShots, LoadData
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import TensorDataset

from metacl import InnerRates, LearnedRates, TaskDifficulty
from metacl.episodes import Curriculum, Stage, TasksetSampler

STEPS, WAYS, SHOTS, INNER_STEPS = 200, 4, 5, 3


def taskset(digits):
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    kept = torch.isin(labels, torch.tensor(digits))
    dataset = l2l.data.MetaDataset(TensorDataset(pixels[kept].float() / 16, labels[kept]))
    return l2l.data.Taskset(
        dataset, [FusedNWaysKShots(dataset, WAYS, 2 * SHOTS), LoadData(dataset)]
    )


def fast_adapt(episode):
    """The queries' logits and features, after adapting a clone to the support."""
    support, queries = torch.stack(episode.support), torch.stack(episode.queries)
    learner = maml.clone()
    for _ in range(INNER_STEPS):
        features = learner.module[:-1](support)
        logits = learner.module[-1](features)[:, : episode.ways]
        loss = F.cross_entropy(logits, episode.support_labels)
        # metacl: in place of learner.adapt(loss)
        inner_rates.adapt(learner, loss, features, episode.support_labels)
    features = learner.module[:-1](queries)
    return learner.module[-1](features)[:, : episode.ways], features


def test():
    inner_rates.eval()
    accuracies = [episode.accuracy(fast_adapt(episode)[0]) for episode in test_episodes]
    inner_rates.train()
    return torch.stack(accuracies).mean().item()


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, WAYS))
maml = l2l.algorithms.MAML(model, lr=0.1)

# metacl: a curriculum of more and more classes, which it takes from the Taskset's four
curriculum = Curriculum([Stage(2), Stage(3), Stage(4)], STEPS)
sampler = TasksetSampler(taskset(range(6)), SHOTS)
test_episodes = list(TasksetSampler(taskset(range(6, 10)), SHOTS, episodes=50))
# metacl: the outer rates and the task's coefficient, in place of Adam at a tuned rate
optimizer = LearnedRates(maml, total_steps=STEPS)
difficulty = TaskDifficulty(test_ways=WAYS)
# metacl: the inner rates, which the queries' loss trains
inner_rates = InnerRates(maml, initial=0.1)
inner_optimizer = torch.optim.Adam(inner_rates.parameters(), lr=0.003)

before = test()
for stage in curriculum:
    (episode,) = sampler.draw(stage, 1)
    logits, features = fast_adapt(episode)
    loss = F.cross_entropy(logits, episode.targets)
    optimizer.zero_grad()
    inner_optimizer.zero_grad()
    loss.backward()
    for module in (maml, inner_rates):  # metacl: now and then a task diverges at learned rates
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
    optimizer.step(loss, difficulty(features, episode.targets))
    inner_optimizer.step()
after = test()
print(f"accuracy on unseen digits: {before:.0%} before meta-training, {after:.0%} after")
