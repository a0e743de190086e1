# Figure 4 of Wei et al.
extends: _triplets.yaml
configs:
  [triplet/covid-standard, triplet/covid-two-stage, triplet/huff-standard, triplet/huff-two-stage]
grid: {curriculum.temperature: [0.1, 0.2, 0.3, 0.4, 0.5]}
