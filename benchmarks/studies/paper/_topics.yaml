# 20 Newsgroups and DBpedia have no validation classes, so the last weights are tested.
extends: _metaclslr.yaml
set: {episodes.max_queries: 15}
tests: [{ways: 3, shots: 1}, {ways: 3, shots: 5}, {ways: 6, shots: 1}, {ways: 6, shots: 5}]
variants:
  untrained: {steps: 0}
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  everything: {}
