# MetaCLSLR's Table 2: PN-HATT on FewRel. It is tied to its shots, so it is trained for each.
extends: _metaclslr.yaml
configs: [paper/fewrel/hatt]
grid: {episodes.shots: [1, 5]}
tests: [{ways: 5}, {ways: 10}]
