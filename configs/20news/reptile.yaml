# Reptile, which needs no derivative through the inner steps.
extends: 20news/maml
learner: {kind: reptile, inner_rate: 0.1}
