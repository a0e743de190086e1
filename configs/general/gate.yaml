# The gate of the general start. It is trained on the stock encoders, because the adapter has seen
# these tasks and would look better on them than on a user's.
extends: _tasks.yaml
steps: 3000
data:
  rows_per_label: 100
  rows_per_task: 800
  source_balance: 0.5
encoder:
  kind: joined
  frozen: true
  members:
    - {model: sentence-transformers/all-MiniLM-L6-v2, max_length: 64, precision: fp32}
    - {model: intfloat/e5-small-v2, inner_layer: 8, max_length: 64, precision: fp32}
learner: {kind: gated}
episodes: {shot_choices: [0, 1, 2, 4, 8, 8, 16, 32], queries: 6, max_texts: 400}
curriculum: {ways: [5, 15, 40], lengths: [1, 1, 4]}
rates: {kind: adamw, initial: 3e-3, decay: true, window: 50}
validation: {every: 0}
test: {ways: 20, shot_choices: [0, 1, 2, 4, 8]}
