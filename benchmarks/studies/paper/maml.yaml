# MetaCLSLR's Table 2: MAML on 20 Newsgroups and DBpedia, under both readings of the method.
extends: _topics.yaml
configs: [paper/20news/maml, paper/dbpedia/maml]
set: {learner.inner_steps: 3, test.episodes: 1000}
variants:
  plain:
    {curriculum.enabled: false, rates.task: false, rates.layers: false,
     learner.inner_rates: fixed, learner.inner_rate: 0.3}
  outer rates: {learner.inner_rates: fixed, learner.inner_rate: 0.3}
  inner rates: {rates.task: false, rates.layers: false}
