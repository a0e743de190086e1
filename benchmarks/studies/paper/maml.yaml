# MetaCLSLR's Table 2: MAML on 20 Newsgroups and DBpedia.
extends: topics.yaml
configs: [paper/20news/maml, paper/dbpedia/maml]
variants:
  plain:
    curriculum.enabled: false
    rates.task: false
    rates.layers: false
    learner.inner_rates: fixed
    learner.inner_rate: 0.1
  everything: {}
