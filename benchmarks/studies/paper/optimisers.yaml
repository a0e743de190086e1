# MetaCLSLR's Table 4, on PN. Each rival has the rate that validates best in `optimisers-rate`.
extends: _fewrel.yaml
set: {curriculum.enabled: false}
variants:
  Adam: {rates.kind: adam, rates.initial: 0.001}
  RMSProp: {rates.kind: rmsprop, rates.initial: 0.0003}
  Adadelta: {rates.kind: adadelta, rates.initial: 0.3}
