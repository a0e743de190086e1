# FewRel 2.0's "none of the above", in under half an hour on two cores. 16 of the 64 training
# relations are held out, and give the threshold for "none".
steps: 400
data: {name: fewrel64, validation_classes: 16}
encoder:
  kind: transformer
  model: intfloat/e5-small-v2
  prompt: ""
  max_length: 56
  dropout: 0.0
  alike_markers: true
learner: {kind: described, description_weight: 1.25, memory: 2048}
episodes: {shots: 1, queries: 1, none_rate: 0.2}
curriculum: {ways: 16}
rates: {kind: adamw, initial: 1.5e-4, decay: true}
validation: {every: 0}
test: {ways: 5, shots: 1, episodes: 10000, none_rate: 0.5}
