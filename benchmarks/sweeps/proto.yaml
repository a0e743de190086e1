# The prototypical network on the GloVe-CNN, on FewRel's 16 validation relations.
configs: [fewrel/proto]
set: {test.episodes: 10000}
seeds: [0, 1, 2]
tests: [{ways: 5, shots: 1}, {ways: 5, shots: 5}, {ways: 10, shots: 1}, {ways: 10, shots: 5}]
