# Controls for the curriculum, which MetaCLSLR lacks. They belong beside `curriculum` in `ablation`.
extends: _fewrel.yaml
set: {rates.task: false, rates.layers: false}
variants:
  fixed at 15 ways: {curriculum.ways: 15}
  reversed: {curriculum.ways: 20-15-10}
