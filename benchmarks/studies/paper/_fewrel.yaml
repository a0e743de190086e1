# PN on FewRel80. It trains with 5 shots, and the weights that validate best are tested.
extends: _metaclslr.yaml
configs: [paper/fewrel/proto]
set: {validation.episodes: 2000}
tests: [{ways: 5, shots: 1}, {ways: 5, shots: 5}, {ways: 10, shots: 1}, {ways: 10, shots: 5}]
