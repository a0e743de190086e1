# What the studies of Wei et al. share. The watched rows give their figure, the best in training.
set: {test.watch_rows: 1000, rates.window: 200}
seeds: [0, 1, 2, 3, 4]
