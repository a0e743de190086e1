# Plain PN at three rates. The paper's validate best, so the other studies start from them.
extends: _fewrel.yaml
set: {curriculum.enabled: false, rates.task: false, rates.layers: false}
variants:
  "0.0015": {rates.initial: 0.0015}
  the paper's: {}
  "0.015": {rates.initial: 0.015}
seeds: [0]
