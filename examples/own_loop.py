"""The task coefficient and the learned rates in a plain PyTorch loop, on made-up points."""

import torch
import torch.nn.functional as F
from torch import nn

from metacl import LearnedRates, TaskDifficulty

STEPS = 600

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 8))
labels = torch.arange(5).repeat(4)

rates = LearnedRates(model, total_steps=STEPS)  # 1: in place of an optimiser, with no rate given
difficulty = TaskDifficulty(test_ways=5)  # 2

losses = []
for step in range(STEPS):
    # Five new classes, which differ only in the first 4 of the 20 features.
    points = F.pad(3 * torch.randn(5, 4), (0, 16))[labels] + torch.randn(20, 20)
    embeddings = model(points)
    logits = -torch.cdist(embeddings[5:], embeddings[:5]).square()
    loss = F.cross_entropy(logits, labels[5:])
    rates.zero_grad()
    loss.backward()
    rates.step(loss, difficulty(embeddings, labels))  # 3
    losses.append(loss.item())
    if step % 100 == 0:
        shown = ", ".join(f"{rate:.1e}" for rate in rates.rates)
        print(f"step {step}: loss {loss.item():.2f}, rates {shown}")
