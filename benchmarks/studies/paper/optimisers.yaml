# MetaCLSLR's Table 4. A default is the paper's for SGD and PyTorch's for the others.
extends: _metaclslr.yaml
configs: [paper/fewrel/hatt]
set: {curriculum.enabled: false}
variants:
  SGD default: {rates.kind: sgd}
  SGD 0.002: {rates.kind: sgd, rates.initial: 0.002}
  SGD 0.015: {rates.kind: sgd, rates.initial: 0.015}
  Adam default: {rates.kind: adam, rates.initial: 0.001}
  Adam 0.0003: {rates.kind: adam, rates.initial: 0.0003}
  Adam 0.003: {rates.kind: adam, rates.initial: 0.003}
  RMSProp default: {rates.kind: rmsprop, rates.initial: 0.01}
  RMSProp 0.0003: {rates.kind: rmsprop, rates.initial: 0.0003}
  RMSProp 0.001: {rates.kind: rmsprop, rates.initial: 0.001}
  Adadelta default: {rates.kind: adadelta, rates.initial: 1.0}
  Adadelta 0.1: {rates.kind: adadelta, rates.initial: 0.1}
  Adadelta 0.3: {rates.kind: adadelta, rates.initial: 0.3}
grid: {episodes.shots: [1, 5]}
