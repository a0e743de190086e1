# The best on FewRel that two cores can train in half an hour: entity markers, and each relation's
# name and description in its prototype. The settings were chosen on 16 of the 64 training
# relations; this trains on all 64, and keeps the last weights.
steps: 1200
data: {name: fewrel64}
encoder:
  kind: transformer
  model: sentence-transformers/all-MiniLM-L12-v2
  max_length: 56
  dropout: 0.0
  alike_markers: true
learner: {kind: described, description_weight: 1.5}
episodes: {shots: 1, queries: 1}
curriculum: {ways: [12, 16, 20]}
rates: {kind: adamw, initial: 1e-4, decay: true}
test: {ways: 5, shots: 1, episodes: 10000}
