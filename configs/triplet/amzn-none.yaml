extends: triplet/_common
steps: 25000
data: {name: triplet-amzn, rows_per_class: 3}
