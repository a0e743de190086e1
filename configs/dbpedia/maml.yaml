# Second-order MAML with learned inner rates, in place of the prototypical network.
extends: dbpedia/proto
learner: {kind: maml, inner_steps: 3, inner_rate: 0.01, inner_rates: learned}
rates: {kind: adam, initial: 0.003, decay: true}
test: {episodes: 1000}
