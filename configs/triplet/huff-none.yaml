extends: triplet/_common
steps: 15000
data: {name: triplet-huff, rows_per_class: 10}
