# MetaCLSLR's Table 2: the fine-tuning learner on FewRel.
extends: mlman.yaml
configs: [paper/fewrel/bert]
set: {episodes.max_queries: 10, test.queries: 5}
