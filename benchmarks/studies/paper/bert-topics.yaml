# MetaCLSLR's Table 2: the fine-tuning learner on 20 Newsgroups and DBpedia.
extends: _topics.yaml
configs: [paper/20news/bert, paper/dbpedia/bert]
set: {episodes.max_queries: 10}
