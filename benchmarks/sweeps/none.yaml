# "None of the above" on FewRel's 16 validation relations, trained with such queries and without.
configs: [fewrel/none]
variants:
  trained with none: {}
  trained without: {episodes.none_rate: 0}
seeds: [0, 1, 2]
tests:
  - {shots: 1, none_rate: 0.5}
  - {shots: 5, none_rate: 0.5}
  - {shots: 1, none_rate: 0.15}
  - {shots: 5, none_rate: 0.15}
