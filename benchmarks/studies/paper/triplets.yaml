# Table 1 of Wei et al. on the two sets with short texts.
extends: _triplets.yaml
configs:
  [triplet/covid-none, triplet/covid-standard, triplet/covid-two-stage, triplet/covid-gradual,
   triplet/huff-none, triplet/huff-standard, triplet/huff-two-stage, triplet/huff-gradual]
variants:
  hard: {}
  random: {learner.miner: random}
  cross-entropy: {learner.kind: cross-entropy, episodes.kind: batch}
