# The prototypical network on the GloVe-CNN, with FewRel's official split.
steps: 5000
data: {name: fewrel}
encoder: {kind: glove-cnn, dropout: 0.1}
learner: {kind: proto, scale: 0.1}
episodes: {shots: 2, queries: 3}
curriculum: {ways: [10, 15, 20]}
validation: {every: 500, episodes: 1000}
test: {ways: 5, shots: 5}
