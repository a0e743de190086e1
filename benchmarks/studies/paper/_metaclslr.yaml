# What the MetaCLSLR studies share. The loss is a sum, so the queries are capped: more ways would
# otherwise also mean larger steps.
set: {rates.gradient: first-order, episodes.max_queries: 25, test.episodes: 10000}
variants:
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  everything: {}
seeds: [0, 1, 2]
