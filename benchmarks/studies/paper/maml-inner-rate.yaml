# Finds the inner rate of plain MAML, in short runs. Its outer rate is then found in full ones.
extends: _topics-rate.yaml
configs: [paper/20news/maml, paper/dbpedia/maml]
set:
  steps: 1500
  rates.initial: 0.001
  learner: {inner_steps: 2, inner_rates: fixed}
  validation: {every: 1500, episodes: 500}
  test.episodes: 10
variants:
  "0.03": {learner.inner_rate: 0.03}
  "0.1": {learner.inner_rate: 0.1}
  "0.3": {learner.inner_rate: 0.3}
  "1": {learner.inner_rate: 1.0}
  "3": {learner.inner_rate: 3.0}
