# Second-order MAML in place of the prototypical network.
extends: dbpedia/proto
learner: {kind: maml}
test: {episodes: 1000}
