# The controls that MetaCLSLR lacks. Each differs in one thing from a run of `ablation`.
extends: _fewrel.yaml
variants:
  fixed at 15 ways: {curriculum.ways: 15, rates.task: false, rates.layers: false}
  reversed: {curriculum.ways: 20-15-10, rates.task: false, rates.layers: false}
  no LSTM: {curriculum.enabled: false, rates.hidden: 0}
