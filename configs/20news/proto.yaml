# The prototypical network on the GloVe-CNN: 14 groups to train on and 6 to test on. There are no
# validation classes, so the last weights are kept.
steps: 600
data: {name: 20news}
encoder: {kind: glove-cnn, max_length: 128}
learner: {kind: proto}
episodes: {shots: 5, queries: 5}
curriculum: {ways: [5, 7, 9]}
test: {ways: 3}
