"""The task coefficient and the learned rates in a plain PyTorch loop, on made-up points."""

import torch
import torch.nn.functional as F
from torch import nn

from metacl import LearnedRates, TaskDifficulty

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 8))
labels = torch.arange(5).repeat(4)

rates = LearnedRates(model, initial=1e-5)  # 1: in place of an optimiser; this start is far too low
difficulty = TaskDifficulty(test_ways=5)  # 2

for step in range(1500):
    # Five new classes, which differ only in the first 4 of the 20 features.
    points = F.pad(3 * torch.randn(5, 4), (0, 16))[labels] + torch.randn(20, 20)
    embeddings = model(points)
    logits = -torch.cdist(embeddings[5:], embeddings[:5]).square()
    loss = F.cross_entropy(logits, labels[5:])
    rates.zero_grad()
    loss.backward()
    rates.step(loss, difficulty(embeddings, labels))  # 3
    if step % 300 == 0:
        print(f"step {step}: loss {loss.item():.2f}, rates {rates.rates.tolist()}")
