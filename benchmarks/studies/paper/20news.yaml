# MetaCLSLR's Table 2: PN on 20 Newsgroups. The paper's rates validate best in `20news-rate`.
extends: _topics.yaml
configs: [paper/20news/proto]
