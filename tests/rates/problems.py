"""Tiny problems and a plain loop, for the tests of the rates."""

import torch
import torch.nn.functional as F
from torch import nn


def train(rates, losses, coefficient=1.0):
    for compute in losses:
        rates.zero_grad()
        loss = compute()
        loss.backward()
        rates.step(loss, coefficient, compute)


class Bowls(nn.Module):
    """Two layers, whose best rates are 100 times apart."""

    def __init__(self):
        super().__init__()
        self.flat, self.steep = nn.Linear(20, 1), nn.Linear(20, 1)

    def forward(self):
        return 0.1 * (self.flat.weight - 1).square().sum() + 10 * self.steep.weight.square().sum()


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 3))


def batch(step, size=16):
    """Points whose class is the largest of their first three coordinates."""
    points = torch.randn(size, 6, generator=torch.Generator().manual_seed(step))
    return points, points[:, :3].argmax(1)


def loss_at(model, step, size=16):
    points, labels = batch(step, size)
    return F.cross_entropy(model(points), labels)


def fit(model, optimizer, steps, scheduler=None):
    """PyTorch's usual loop, which tells the optimiser no loss."""
    for step in steps:
        optimizer.zero_grad()
        loss_at(model, step).backward()
        optimizer.step()
        if scheduler:
            scheduler.step()
    return model


def assert_same_weights(model, expected, atol=0.0):
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=atol, rtol=0)
