# One small encoder, with all its weights trained on the tasks and on the similarities of the
# default pair of encoders. `metacl fit --from RUN --max-length 256` uses the result.
extends: _tasks.yaml
steps: 17000
data:
  source_balance: 0.6
  # Stock encoders are weakest on sentiment and emotion, and users ask for those often.
  weights: {"*sentiment*": 3, "*emotion*": 3, "*polarity*": 3, "*rating*": 3, cls: 3, "task929*": 3}
# To start from e5's lower layers: --set encoder.model=intfloat/e5-small-v2 --set encoder.layers=8
encoder:
  model: sentence-transformers/all-MiniLM-L6-v2
  max_length: 48
  dropout: 0.0
  train_words: true
learner:
  kind: taught
  teacher:
    - {model: sentence-transformers/all-MiniLM-L6-v2, max_length: 48}
    - {model: intfloat/e5-small-v2, adapter: general, inner_layer: 8, max_length: 48}
episodes: {shots: 2, queries: 2, max_texts: 32, fill: true, per_step: 2}
curriculum: {ways: 8}
rates: {kind: adamw, initial: 2e-4, decay: true}
validation: {every: 1000, episodes: 200}
test: {ways: 20, shot_choices: [0, 1, 2, 4, 8]}
