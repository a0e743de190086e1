# A sentence transformer, with each group's name in its prototype. The settings were chosen on 4 of
# the 14 training groups.
steps: 60
data: {name: 20news}
encoder:
  {kind: transformer, model: sentence-transformers/all-MiniLM-L6-v2, max_length: 128, dropout: 0.0}
learner: {kind: described, description_weight: 2}
episodes: {shots: 1, queries: 1}
curriculum: {ways: 8}
rates: {kind: adamw, initial: 2e-5, decay: true}
test: {ways: 3, shots: 1, episodes: 10000}
