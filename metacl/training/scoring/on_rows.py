"""Testing on rows of the training classes, with all the training rows as the support."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.encoders.base import evaluating
from metacl.learners.support import condition
from metacl.training.results.result import Conditions
from metacl.training.scoring.scores import Score

_QUERIES_AT_A_TIME = 512


@dataclass(frozen=True)
class RowTest:
    train: Corpus
    test: Corpus
    conditions = Conditions()

    def fingerprint(self) -> str:
        return self.test.undescribed().fingerprint()

    def score(self, learner: nn.Module) -> Score:
        column = {label: number for number, label in enumerate(self.train.classes)}
        targets = torch.tensor([column[label] for label in self.test.labels])
        logits = query_logits(learner, self.train, self.test.texts)
        losses = F.cross_entropy(logits, targets, reduction="none")
        return Score.of((logits.argmax(1) == targets).double().numpy(), losses.numpy())


def query_logits(learner: nn.Module, support: Corpus, queries: list[str]) -> Tensor:
    """[Q, C] on the CPU, with a column for each of the support's classes."""
    parts = [torch.empty(0, len(support.classes))]
    with evaluating(learner):
        logits = condition(learner, support)
        for start in range(0, len(queries), _QUERIES_AT_A_TIME):
            parts.append(logits(queries[start : start + _QUERIES_AT_A_TIME]).detach().float().cpu())
    return torch.cat(parts)
