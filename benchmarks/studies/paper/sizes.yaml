# Figure 3 of Wei et al., on HUFF.
extends: _triplets.yaml
configs: [triplet/huff-none, triplet/huff-standard, triplet/huff-two-stage, triplet/huff-gradual]
grid: {data.rows_per_class: [3, 5, 10, 20]}
