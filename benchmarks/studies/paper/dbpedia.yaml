# MetaCLSLR's Table 2: PN on DBpedia, from the rate that validates best in `dbpedia-rate`.
extends: _topics.yaml
configs: [paper/dbpedia/proto]
set: {rates.initial: 0.00003}
