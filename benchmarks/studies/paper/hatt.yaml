# MetaCLSLR's Tables 3, 5 and 6. PN-HATT is tied to its shots, so it is trained for each.
extends: _metaclslr.yaml
configs: [paper/fewrel/hatt]
variants:
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  curriculum: {rates.task: false, rates.layers: false}
  task rate: {curriculum.enabled: false, rates.layers: false}
  layer rates: {curriculum.enabled: false, rates.task: false}
  both rates: {curriculum.enabled: false}
  everything: {}
  5-10-15: {curriculum.ways: 5-10-15}
  15-20-25: {curriculum.ways: 15-20-25}
  20-25-30: {curriculum.ways: 20-25-30}
grid: {episodes.shots: [1, 5]}
tests: [{ways: 5}, {ways: 10}]
