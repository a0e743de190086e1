# Beyond the papers: FewRel's 16 validation relations, with and without their descriptions.
configs: [fewrel/best-bert]
seeds: [0, 1, 2]
tests:
  - {ways: 5, shots: 1}
  - {ways: 5, shots: 5}
  - {ways: 10, shots: 1}
  - {ways: 10, shots: 5}
  - {ways: 5, shots: 1, descriptions: false}
  - {ways: 5, shots: 5, descriptions: false}
  - {ways: 10, shots: 1, descriptions: false}
  - {ways: 10, shots: 5, descriptions: false}
