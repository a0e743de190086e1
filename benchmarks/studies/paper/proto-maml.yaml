# Table 2's MAML rows, with one step of Proto-MAML, which is several times as fast.
extends: topics.yaml
configs: [paper/20news/maml, paper/dbpedia/maml]
set: {learner: {kind: proto-maml, scale: 0.1}}
