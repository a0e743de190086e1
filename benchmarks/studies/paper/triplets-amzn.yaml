# Table 1 of Wei et al. on AMZN.
extends: triplets.yaml
configs: [triplet/amzn-none, triplet/amzn-standard, triplet/amzn-two-stage, triplet/amzn-gradual]
