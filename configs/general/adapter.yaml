# The adapter of the general start. metacl/starts/README.md is its model card.
extends: _tasks.yaml
steps: 1800
data:
  source_balance: 0.6
  # Stock encoders are weakest on sentiment and emotion, and users ask for those often.
  weights: {"*sentiment*": 3, "*emotion*": 3, "*polarity*": 3, "*rating*": 3, cls: 3, "task929*": 3}
encoder:
  model: intfloat/e5-small-v2
  max_length: 48
  dropout: 0.0
  frozen_layers: 4
  adapter_rank: 16
learner: {kind: leave-one-out}
episodes: {shots: 2, queries: 2, max_texts: 32, fill: true}
curriculum: {ways: [4, 6, 8], lengths: [1, 1, 4]}
rates: {kind: adamw, initial: 4e-4, decay: true}
validation: {every: 0}
test: {ways: 20, shot_choices: [0, 1, 2, 4, 8]}
