extends: _topics-rate.yaml
configs: [paper/20news/proto]
variants:
  "0.00015": {rates.initial: 0.00015}
  "0.001": {rates.initial: 0.001}
  the paper's: {}
  "0.02": {rates.initial: 0.02}
