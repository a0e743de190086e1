extends: _topics-rate.yaml
configs: [paper/dbpedia/proto]
variants:
  "0.00003": {rates.initial: 0.00003}
  "0.00015": {rates.initial: 0.00015}
  "0.001": {rates.initial: 0.001}
  the paper's: {}
