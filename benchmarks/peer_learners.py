"""PN-HATT and MLMAN as they are usually written, at 5 shots. Each maps a task to its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from benchmarks.peers import PlainCNN, Task

SHOTS, SIZE, HIDDEN = 5, 230, 100


class PlainHATT(nn.Module):
    def __init__(self, encoder: PlainCNN) -> None:
        super().__init__()
        self.encoder, self.projection = encoder, nn.Linear(SIZE, SIZE)
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 32, (SHOTS, 1), padding="same"), nn.ReLU()),
            *(nn.Conv2d(32, 64, (SHOTS, 1), padding="same"), nn.ReLU()),
            *(nn.Dropout(0.2), nn.Conv2d(64, 1, (SHOTS, 1)), nn.ReLU()),
        )

    def forward(self, task: Task) -> Tensor:
        support, queries = self.encoder(task[0]).view(-1, SHOTS, SIZE), self.encoder(task[2])
        weights = self.features(support[:, None]).flatten(1)
        products = self.projection(support) * self.projection(queries)[:, None, None]
        prototypes = (products.tanh().sum(3).softmax(2)[..., None] * support).sum(2)
        distances = (weights * (prototypes - queries[:, None]).square()).sum(2)
        return F.cross_entropy(-0.1 * distances, task[3])


class PlainMLMAN(nn.Module):
    """With one BiLSTM on packed sequences."""

    def __init__(self, encoder: PlainCNN) -> None:
        super().__init__()
        self.encoder = encoder
        self.fusion = nn.Sequential(nn.Linear(4 * SIZE, HIDDEN), nn.ReLU(), nn.Dropout(0.2))
        self.lstm = nn.LSTM(HIDDEN, HIDDEN, batch_first=True, bidirectional=True)
        self.matching = nn.Sequential(
            nn.Linear(8 * HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, task: Task) -> Tensor:
        support, _, queries, targets = task
        ways, length = len(support) // SHOTS, support.shape[1]
        # Only padding has a row of 0 for its offset from the tail.
        chain_mask = (support[..., 2] > 0).view(1, ways, -1).expand(len(queries), -1, -1)
        query_mask = (queries[..., 2] > 0)[:, None].expand(-1, ways, -1)
        chains = self.encoder.states(support).mT.reshape(1, ways, -1, SIZE)
        asked = self.encoder.states(queries).mT[:, None]

        affinity = chains @ asked.mT
        to_query = affinity.masked_fill(~query_mask[:, :, None], -1e9).softmax(3)
        to_chain = affinity.masked_fill(~chain_mask[..., None], -1e9).softmax(2)
        examples = self._aggregate(chains, to_query @ asked, chain_mask.reshape(-1, length))
        query = self._aggregate(asked, to_chain.mT @ chains, query_mask.flatten(0, 1))

        attention = self.matching(torch.cat([query.expand_as(examples), examples], 3)).softmax(2)
        prototypes = (attention * examples).sum(2, keepdim=True)
        logits = self.matching(torch.cat([query, prototypes], 3)).flatten(1)
        return F.cross_entropy(logits, targets) + (examples - prototypes).square().sum(3).mean()

    def _aggregate(self, own: Tensor, matched: Tensor, mask: Tensor) -> Tensor:
        """Tokens [Q, C, texts * L, D] and the texts' mask [N, L] -> [Q, C, texts, 4 * HIDDEN]."""
        own, lengths = own.expand_as(matched), mask.sum(1)
        fused = self.fusion(torch.cat([own, matched, (own - matched).abs(), own * matched], 3))
        packed = pack_padded_sequence(fused.view(*mask.shape, -1), lengths, True, False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        pooled = torch.cat([states.max(1).values, states.sum(1) / lengths[:, None]], 1)
        return pooled.view(*matched.shape[:2], -1, 4 * HIDDEN)
