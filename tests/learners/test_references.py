"""Each learner against a slow version written from its formulas, one text at a time."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl.data import Corpus, SpannedText
from metacl.encoders import JoinedEncoder, TransformerEncoder
from metacl.episodes import EpisodeSampler, Stage
from metacl.errors import InputError
from metacl.learners import (
    MLMAN,
    DescribedPrototypes,
    HybridAttention,
    PairMatcher,
    Prototypical,
)
from tests import toys


def by_class(episode, embed):
    support = [embed(text) for text in episode.support]
    shots = episode.shots
    classes = [support[start : start + shots] for start in range(0, len(support), shots)]
    return classes, [embed(text) for text in episode.queries]


def table(rows):
    return torch.stack([torch.stack(row) for row in rows])


def assert_matches(learner, episode, logits, extra_loss=0):
    """The same logits, loss and gradients."""
    loss = F.cross_entropy(logits, episode.targets, reduction="sum") + extra_loss
    loss.backward()
    expected = toys.gradients(learner)
    learner.zero_grad()
    outcome = learner(episode)
    outcome.loss.backward()
    torch.testing.assert_close((outcome.logits, outcome.loss), (logits, loss))
    torch.testing.assert_close(toys.gradients(learner), expected)


def test_prototypical():
    learner, episode = Prototypical(toys.glove()).double(), toys.episode()
    classes, queries = by_class(episode, lambda text: learner.encoder([text])[0])
    logits = table([[-(q - sum(s) / len(s)).square().sum() for s in classes] for q in queries])
    assert_matches(learner, episode, logits)


def test_prototypical_with_descriptions():
    plain = toys.corpus(classes=2)
    corpus = Corpus(plain.texts, plain.labels, {"class0": "w20 w21"})
    (episode,) = EpisodeSampler(corpus, 2, 2).draw(Stage(2), 1)
    learner = Prototypical(toys.glove(), "cosine", scale=20, descriptions=True).double()
    classes, queries = by_class(episode, lambda text: learner.encoder([text])[0])
    prototypes = [F.normalize(sum(support), dim=0) for support in classes]
    described = episode.classes.index("class0")
    prototypes[described] = prototypes[described] + F.normalize(learner.encoder(["w20 w21"]))[0]
    logits = table([[20 * (F.cosine_similarity(q, p, 0) - 1) for p in prototypes] for q in queries])
    assert_matches(learner, episode, logits)


@pytest.mark.parametrize("shots", [1, 2, 3, 4])
def test_hybrid_attention(shots):
    learner = HybridAttention(toys.glove(), shots=shots).double().eval()
    episode = toys.episode(shots=shots)
    first, second, third = (m for m in learner.feature_attention if isinstance(m, nn.Conv2d))
    g = learner.instance_attention

    def logit(query, support):
        image = torch.stack(support)[None]
        for layer in (first, second):
            image = F.conv2d(image, layer.weight, layer.bias, padding="same").relu()
        z = third(image).relu().flatten()
        weights = torch.stack([(g(s) * g(query)).tanh().sum() for s in support]).softmax(0)
        return -0.1 * (z * (weights @ torch.stack(support) - query) ** 2).sum()

    classes, queries = by_class(episode, lambda text: learner.encoder([text])[0])
    assert_matches(learner, episode, table([[logit(q, s) for s in classes] for q in queries]))


@pytest.mark.parametrize("chunk_tokens", [1, 100_000])
def test_mlman(chunk_tokens):
    learner = MLMAN(toys.glove(), hidden=5, chunk_tokens=chunk_tokens).double().eval()
    for weight in learner.matching.parameters():
        nn.init.normal_(weight)
    episode, local = toys.episode(), learner.local_matching

    def fuse(own, matched):
        joined = torch.cat([own, matched, (own - matched).abs(), own * matched], 1)
        return F.linear(joined, local.fusion.weight, local.fusion.bias).relu()

    def aggregate(tokens):
        backwards = local.backwards(tokens.flip(0))[0].flip(0)
        states = torch.cat([local.forwards(tokens)[0], backwards], 1)
        return torch.cat([states.max(0).values, states.mean(0)])

    def f(query, other):
        return learner.matching(torch.cat([query, other]))[0]

    spreads = []

    def logit(x, support):
        chained = torch.cat(support)
        affinity = chained @ x.T
        fused = fuse(chained, affinity.softmax(1) @ x).split([len(s) for s in support])
        examples = [aggregate(sentence) for sentence in fused]
        query = aggregate(fuse(x, affinity.T.softmax(1) @ chained))
        prototype = torch.stack([f(query, s) for s in examples]).softmax(0) @ torch.stack(examples)
        spreads.extend((s - prototype).square().sum() for s in examples)
        return f(query, prototype)

    classes, queries = by_class(episode, lambda text: learner.encoder.token_states([text])[0][0])
    logits = table([[logit(q, s) for s in classes] for q in queries])
    assert_matches(learner, episode, logits, len(queries) * torch.stack(spreads).mean())


@pytest.mark.parametrize("relations", [False, True])
def test_pair_matcher(bert, relations):
    settings = {"dropout": 0.0, "precision": "fp32", "max_length": 16, "pooling": "mean"}
    encoder = TransformerEncoder(bert, relations=relations, **settings)
    learner = PairMatcher(encoder).double()
    nn.init.normal_(learner.correction.weight)
    (episode,) = EpisodeSampler(toys.corpus(spans=relations), 2, 4).draw(Stage(3), 1)

    def score(example, query):
        rows = [encoder.tokenise([text]).features[0] for text in (example, query)]
        ids, markers = torch.cat(rows).T
        inputs = encoder.network.get_input_embeddings()(ids)
        if relations:
            inputs = torch.where(markers[:, None] > 0, encoder.markers(markers), inputs)
        states = encoder.network(inputs_embeds=inputs[None]).last_hidden_state[0]
        first, second = (
            torch.cat([own[row[:, 1] == 1][0], own[row[:, 1] == 3][0]])
            if relations
            else own.mean(0)
            for own, row in zip(states.split([len(row) for row in rows]), rows, strict=True)
        )
        return 20 * F.cosine_similarity(first, second, 0) + learner.correction(first * second)[0]

    classes, queries = by_class(episode, lambda text: text)
    logits = table([[sum(score(s, q) for s in own) / 2 for own in classes] for q in queries])
    assert_matches(learner, episode, logits)


def test_the_pair_matcher_refuses_an_encoder_that_cannot_read_two_texts(bert):
    with pytest.raises(InputError, match="two texts must fit"):
        PairMatcher(TransformerEncoder(bert))
    with pytest.raises(InputError, match="kind=transformer"):
        PairMatcher(toys.glove())


@pytest.mark.parametrize("alike_markers", [False, True])
def test_described_prototypes(bert, alike_markers):
    plain = toys.corpus(classes=3, spans=True)
    words = {"class0": "w20: w21 w22", "class1": "w23"}
    (episode,) = EpisodeSampler(Corpus(plain.texts, plain.labels, words), 2, 1).draw(Stage(3), 1)
    settings = {"dropout": 0.0, "precision": "fp32", "alike_markers": alike_markers}
    encoder = TransformerEncoder(bert, relations=True, **settings)
    learner = DescribedPrototypes(encoder, description_weight=0.5).double()

    def embed(text, inverse=False):
        head, tail = encoder([text])[0].chunk(2)[:: -1 if inverse else 1]
        parts = [F.normalize(part, dim=0) for part in (head, tail, head * tail)]
        return F.normalize(torch.cat(parts if alike_markers else [head, tail]), dim=0)

    if alike_markers:
        words = {
            "class0": SpannedText("subject w20 object : w21 w22", [(0, 7), (12, 18)]),
            "class1": SpannedText("subject w23 object ", [(0, 7), (12, 18)]),
        }

    def logit(query, support, label, inverse=False, weight=1):
        prototype = sum(embed(text, inverse) for text in support)
        if label in words:
            prototype = prototype + weight * embed(words[label], inverse)
        return 20 * F.cosine_similarity(embed(query), prototype, 0)

    rows = [(t, episode.classes[c]) for t, c in zip(episode.texts, episode.labels, strict=True)]
    losses = []
    for number, (query, label) in enumerate(rows):
        wrong = [logit(query, [text], other) for text, other in rows if other != label]
        wrong += [logit(query, [text], other, True) for text, other in rows if alike_markers]
        for text, other in rows[:number] + rows[number + 1 :]:
            if other == label:
                losses.append(-torch.stack([logit(query, [text], label), *wrong]).log_softmax(0)[0])
    supports = {c: episode.support[2 * i : 2 * i + 2] for i, c in enumerate(episode.classes)}
    logits = table(
        [[logit(q, s, c, weight=0.5) for c, s in supports.items()] for q in episode.queries]
    )
    usual = F.cross_entropy(logits, episode.targets, reduction="sum")
    assert_matches(learner, episode, logits, 3 * torch.stack(losses).mean() - usual)


def test_described_prototypes_train_each_member_of_a_joined_encoder_as_if_alone(bert):
    plain = toys.corpus(classes=3, spans=True)
    corpus = Corpus(plain.texts, plain.labels, {"class0": "w20: w21 w22"})
    (episode,) = EpisodeSampler(corpus, 1, 1).draw(Stage(3), 1)
    settings = {"model": bert, "dropout": 0.0, "precision": "fp32", "alike_markers": True}
    members = [TransformerEncoder(prompt=p, relations=True, **settings) for p in (None, "w1 ")]
    joined = JoinedEncoder(members).double()
    together = DescribedPrototypes(joined)(episode)
    alone = [DescribedPrototypes(member)(episode) for member in joined.members]
    assert alone[0].loss != alone[1].loss
    torch.testing.assert_close(together.loss, (alone[0].loss + alone[1].loss) / 2)
    cosines = [each.embeddings @ each.embeddings.T for each in (together, *alone)]
    torch.testing.assert_close(cosines[0], (cosines[1] + cosines[2]) / 2)


def test_with_alike_markers_swapping_the_entities_swaps_the_halves(bert):
    encoder = TransformerEncoder(bert, precision="fp32", alike_markers=True, relations=True).eval()
    spans = [(0, 2), (6, 8)]
    one, other = encoder([SpannedText("w1 w2 w3", order) for order in (spans, spans[::-1])])
    torch.testing.assert_close(one, other.roll(len(other) // 2))
    assert not torch.allclose(one, other)
