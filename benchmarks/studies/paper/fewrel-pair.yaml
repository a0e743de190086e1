# Beyond the papers: a learner that reads two texts together, with and without "none" queries.
configs: [fewrel/pair]
seeds: [0, 1, 2]
tests:
  - {shots: 1, none_rate: 0}
  - {shots: 5, none_rate: 0}
  - {shots: 1, none_rate: 0.5}
  - {shots: 5, none_rate: 0.5}
