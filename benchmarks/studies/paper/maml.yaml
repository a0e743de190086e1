# MetaCLSLR's Table 2: MAML on 20 Newsgroups and DBpedia.
extends: topics.yaml
configs: [paper/20news/maml, paper/dbpedia/maml]
