# MetaCLSLR's Table 2: MAML on 20 Newsgroups, under both readings of the method. All three start
# from the rates that validate best for plain MAML, in `maml-inner-rate` and `20news-maml-rate`.
extends: _topics.yaml
configs: [paper/20news/maml]
set:
  learner: {inner_steps: 2, inner_rate: 1.0}
  test.episodes: 1000
variants:
  untrained: {steps: 0, learner.inner_rates: fixed}
  plain:
    {curriculum.enabled: false, rates.task: false, rates.layers: false, learner.inner_rates: fixed}
  inner rates: {rates.task: false, rates.layers: false, learner.inner_rates: learned}
  outer rates: {learner.inner_rates: fixed}
