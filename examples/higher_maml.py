"""MAML with higher on the bundled demo texts. The comments that start with "metacl" mark what it
adds to the usual loop. It is tested on classes that it did not train on.
"""

import higher
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import HashingVectorizer
from torch import nn

from metacl import InnerRates, LearnedRates, TaskDifficulty
from metacl.data import load_benchmark
from metacl.episodes import Curriculum, EpisodeSampler, Stage

STEPS, WAYS, SHOTS, INNER_STEPS, BUCKETS = 300, 4, 5, 3, 1024


class Classifier(nn.Module):
    """Reads a text as the runs of three and four letters in its words."""

    letters = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=BUCKETS)

    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(BUCKETS, 64), nn.Linear(64, WAYS)

    def forward(self, inputs, ways):
        features = self.body(inputs).tanh()
        return self.head(features)[:, :ways], features


def fast_adapt(episode):
    """The queries' logits and features, after adapting a copy to the support."""
    inputs = torch.tensor(Classifier.letters.transform(episode.texts).toarray()).float()
    support, queries = inputs.split([len(episode.support), len(episode.queries)])
    with higher.innerloop_ctx(net, inner_opt, copy_initial_weights=False) as (fnet, diffopt):
        for _ in range(INNER_STEPS):
            logits, features = fnet(support, episode.ways)
            loss = F.cross_entropy(logits, episode.support_labels)
            # metacl: in place of diffopt.step(loss)
            inner_rates.adapt(diffopt, loss, features, episode.support_labels)
        return fnet(queries, episode.ways)


def test():
    inner_rates.eval()
    accuracies = [episode.accuracy(fast_adapt(episode)[0]) for episode in test_episodes]
    inner_rates.train()
    return torch.stack(accuracies).mean().item()


torch.manual_seed(0)
data, net = load_benchmark("demo"), Classifier()
inner_opt = torch.optim.SGD(net.parameters(), lr=0.5)

# metacl: a curriculum of more and more classes
curriculum = Curriculum([Stage(2), Stage(3), Stage(4)], STEPS)
sampler = EpisodeSampler(data.train, SHOTS, queries=3)
test_episodes = EpisodeSampler(data.test, SHOTS, queries=3, ways=WAYS, episodes=50)
# metacl: the outer rates and the task's coefficient, in place of Adam at a tuned rate
meta_opt = LearnedRates(net, total_steps=STEPS)
difficulty = TaskDifficulty(test_ways=WAYS)
# metacl: the inner rates, which the queries' loss trains
inner_rates = InnerRates(net, initial=0.5)
rates_opt = torch.optim.Adam(inner_rates.parameters(), lr=0.003)

before = test()
for stage in curriculum:
    (episode,) = sampler.draw(stage, 1)
    logits, features = fast_adapt(episode)
    loss = F.cross_entropy(logits, episode.targets)
    meta_opt.zero_grad()
    rates_opt.zero_grad()
    loss.backward()
    for module in (net, inner_rates):  # metacl: now and then a task diverges at learned rates
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
    meta_opt.step(loss, difficulty(features, episode.targets))
    rates_opt.step()
after = test()
print(f"accuracy on unseen classes: {before:.0%} before meta-training, {after:.0%} after")
