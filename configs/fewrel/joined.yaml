# Two small encoders with entity markers, and each relation's name and description in its prototype,
# sized for two cores without bf16. The settings were chosen on 16 of the 64 training relations; this
# trains on all 64, and keeps the last weights.
steps: 220
data: {name: fewrel64}
encoder:
  kind: joined
  model: sentence-transformers/all-MiniLM-L12-v2
  members: [{}, {model: intfloat/e5-small-v2, prompt: ""}]
  max_length: 56
  dropout: 0.0
  alike_markers: true
learner: {kind: described, description_weight: 1.25, memory: 2048}
episodes: {shots: 1, queries: 1}
curriculum: {ways: 16}
rates: {kind: adamw, initial: 1.5e-4, decay: true}
test: {ways: 5, shots: 1, episodes: 10000}
