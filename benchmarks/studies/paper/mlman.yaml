# MetaCLSLR's Table 2: MLMAN on FewRel.
extends: _metaclslr.yaml
configs: [paper/fewrel/mlman]
set: {episodes.max_queries: 5, test.queries: 1}
tests: [{ways: 5, shots: 1}, {ways: 5, shots: 5}, {ways: 10, shots: 1}, {ways: 10, shots: 5}]
