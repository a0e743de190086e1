# Plain MAML, with the inner rate that validates best in `maml-inner-rate`.
extends: _topics-rate.yaml
configs: [paper/20news/maml]
set:
  learner: {inner_steps: 2, inner_rates: fixed, inner_rate: 1.0}
  validation.episodes: 500
  test.episodes: 10
variants:
  "0.00015": {rates.initial: 0.00015}
  "0.001": {rates.initial: 0.001}
  the paper's: {}
