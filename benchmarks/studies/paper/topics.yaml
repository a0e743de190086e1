# MetaCLSLR's Table 2: PN on 20 Newsgroups and DBpedia.
extends: _metaclslr.yaml
configs: [paper/20news/proto, paper/dbpedia/proto]
set: {episodes.max_queries: 15}
tests: [{ways: 3, shots: 1}, {ways: 3, shots: 5}, {ways: 6, shots: 1}, {ways: 6, shots: 5}]
