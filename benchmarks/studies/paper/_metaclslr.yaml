# What the MetaCLSLR studies share. They keep the learner between windows, because Algorithm 1's
# restarts would leave it untouched by the later stages; `controls` has the faithful method.
# The loss is a sum, so the queries are capped: more ways would otherwise also mean larger steps.
set:
  {rates.mode: online, rates.gradient: first-order, episodes.max_queries: 25, test.episodes: 10000}
variants:
  plain: {curriculum.enabled: false, rates.task: false, rates.layers: false}
  everything: {}
seeds: [0, 1, 2]
