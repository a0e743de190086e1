# The prototypical network on the GloVe-CNN: 8 classes to train on and 6 to test on. There are no
# validation classes, so the last weights are kept.
steps: 600
data: {name: dbpedia}
encoder: {kind: glove-cnn, max_length: 64}
learner: {kind: proto}
episodes: {shots: 5, queries: 5}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
