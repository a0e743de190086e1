# Curriculum augmentation on COV-C: the final model, on all test rows.
configs: [triplet/covid-gradual, triplet/covid-none]
seeds: [0, 1, 2]
