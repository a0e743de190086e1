# Table 1 of Wei et al. on FEWREL.
extends: triplets.yaml
configs: [triplet/fewrel-none, triplet/fewrel-standard, triplet/fewrel-two-stage, triplet/fewrel-gradual]
