# MetaCLSLR's Tables 3 and 5, on PN.
extends: _fewrel.yaml
variants:
  untrained: {steps: 0}
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  everything: {}
  curriculum: {rates.task: false, rates.layers: false}
  task rate: {curriculum.enabled: false, rates.layers: false}
  layer rates: {curriculum.enabled: false, rates.task: false}
  both rates: {curriculum.enabled: false}
