"""R2-D2: ridge regression on the support, in closed form (Bertinetto et al., 2019)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from metacl.learners.learner import FittedLearner
from metacl.numerics import ridge_influence


class RidgeRegression(FittedLearner):
    """Regresses the support's one-hot labels on its embeddings, and learns through the solution.

    The paper's learned bias is left out, since a constant added to all logits does not change a
    softmax.

    Args:
        penalty: the ridge penalty to start from; it is learned.
        scale: the factor on the logits to start from; it is learned.
        normalize: bring the embeddings to length 1 first.
        descriptions: count each class's description as one more example.
    """

    def __init__(
        self,
        encoder: Any,
        penalty: PositiveFloat = 1.0,
        scale: PositiveFloat = 10.0,
        normalize: bool = True,
        descriptions: bool = False,
    ) -> None:
        super().__init__(encoder)
        self.log_penalty = nn.Parameter(torch.tensor(float(penalty)).log())
        self.log_scale = nn.Parameter(torch.tensor(float(scale)).log())
        self.normalize = normalize
        self.uses_descriptions = self.zero_shot = descriptions

    def embed(self, texts: Sequence[str]) -> Tensor:
        embeddings = self.encoder(texts)
        return F.normalize(embeddings, dim=-1) if self.normalize else embeddings

    def fit_and_score(self, examples: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
        # A class with no description has a row of zeros for it, which changes nothing.
        weights = ridge_influence(examples, self.log_penalty.exp()).mT @ labels
        return self.log_scale.exp() * queries @ weights
