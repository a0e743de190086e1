# Bao et al.'s split of 20 Newsgroups, with and without the groups' names, and with no training.
configs: [20news/bao]
variants:
  ridge with names: {}
  ridge: {learner.descriptions: false}
  prototypes with names: {learner.kind: described}
  prototypes: {learner: {kind: described, description_weight: 0}}
  untrained ridge: {learner.descriptions: false, steps: 0}
seeds: [0, 1, 2]
tests: [{shots: 1}, {shots: 5}]
