# The same on DBpedia, with the rates of `maml-inner-rate` and `dbpedia-maml-rate`.
extends: 20news-maml.yaml
configs: [paper/dbpedia/maml]
set: {learner.inner_rate: 0.1, rates.initial: 0.00003}
