# The rivals of MetaCLSLR's Table 4 at several rates each, of which validation chooses one.
extends: _fewrel.yaml
set: {curriculum.enabled: false}
variants:
  Adam 0.0001: {rates.kind: adam, rates.initial: 0.0001}
  Adam 0.0003: {rates.kind: adam, rates.initial: 0.0003}
  Adam 0.001: {rates.kind: adam, rates.initial: 0.001}
  Adam 0.003: {rates.kind: adam, rates.initial: 0.003}
  RMSProp 0.0001: {rates.kind: rmsprop, rates.initial: 0.0001}
  RMSProp 0.0003: {rates.kind: rmsprop, rates.initial: 0.0003}
  RMSProp 0.001: {rates.kind: rmsprop, rates.initial: 0.001}
  Adadelta 0.1: {rates.kind: adadelta, rates.initial: 0.1}
  Adadelta 0.3: {rates.kind: adadelta, rates.initial: 0.3}
  Adadelta 1: {rates.kind: adadelta, rates.initial: 1.0}
seeds: [0]
