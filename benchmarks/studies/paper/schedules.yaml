# Table 2 of Wei et al., which has random negatives, and a gradual run as short as its rivals.
extends: _triplets.yaml
configs: [triplet/covid-gradual, triplet/huff-gradual]
variants:
  gradual: {learner.miner: random}
  random: {learner.miner: random, curriculum.schedule: random, curriculum.lengths: 1}
  anti: {learner.miner: random, curriculum.schedule: anti}
  equal updates: {steps: 15000}
