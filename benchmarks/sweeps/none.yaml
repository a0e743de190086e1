# "None of the above" on FewRel's 16 validation relations.
configs: [fewrel/none]
tests:
  - {shots: 1, none_rate: 0.5}
  - {shots: 5, none_rate: 0.5}
  - {shots: 1, none_rate: 0.15}
  - {shots: 5, none_rate: 0.15}
  - {shots: 1, none_rate: 0}
  - {shots: 5, none_rate: 0}
