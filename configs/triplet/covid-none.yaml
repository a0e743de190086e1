extends: triplet/_common
steps: 15000
data: {name: triplet-covid, rows_per_class: 3}
