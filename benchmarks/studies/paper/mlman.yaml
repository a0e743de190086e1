# MetaCLSLR's Table 2: MLMAN on FewRel, also under the bounded policy.
extends: _metaclslr.yaml
configs: [paper/fewrel/mlman]
set: {episodes.max_queries: 5, test.queries: 1}
variants:
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  everything: {}
  bounded policy: {rates.policy: bounded, rates.hidden: 0, rates.task: false}
tests: [{ways: 5, shots: 1}, {ways: 5, shots: 5}, {ways: 10, shots: 1}, {ways: 10, shots: 5}]
