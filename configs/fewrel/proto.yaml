# The prototypical network on the GloVe-CNN, with FewRel's official split.
steps: 6000
data: {name: fewrel}
encoder: {kind: glove-cnn}
learner: {kind: proto}
episodes: {shots: 3, queries: 3}
curriculum: {ways: [10, 15, 20]}
validation: {every: 500, episodes: 1000}
test: {ways: 5, shots: 5}
