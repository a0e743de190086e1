extends: 20news-maml-rate.yaml
configs: [paper/dbpedia/maml]
set: {learner.inner_rate: 0.1}
variants:
  "0.00003": {rates.initial: 0.00003}
  "0.00015": {rates.initial: 0.00015}
  "0.001": {rates.initial: 0.001}
