# Second-order MAML in place of the prototypical network.
extends: 20news/proto
learner: {kind: maml}
test: {episodes: 1000}
