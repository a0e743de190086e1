# The controls that MetaCLSLR lacks, on plain PN.
extends: _metaclslr.yaml
configs: [paper/fewrel/proto]
variants:
  plain: {curriculum.enabled: false, rates.kind: sgd}
  curriculum: {rates.kind: sgd}
  fixed at 15 ways: {rates.kind: sgd, curriculum.ways: 15}
  reversed: {rates.kind: sgd, curriculum.ways: 20-15-10}
  curriculum and Adam: {rates.kind: adam}
  everything: {}
  no LSTM: {rates.hidden: 0}
  no task rate: {rates.task: false}
  task rate without the class count: {rates.gamma: 0}
  exact gradients: {rates.gradient: exact}
  faithful: {rates.mode: restart, rates.gradient: exact}
tests: [{shots: 1}, {shots: 5}]
