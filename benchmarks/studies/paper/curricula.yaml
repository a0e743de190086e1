# MetaCLSLR's Table 6, on PN. Its 10-15-20 is `everything` in `ablation`.
extends: _fewrel.yaml
variants:
  5-10-15: {curriculum.ways: 5-10-15}
  15-20-25: {curriculum.ways: 15-20-25}
  20-25-30: {curriculum.ways: 20-25-30}
