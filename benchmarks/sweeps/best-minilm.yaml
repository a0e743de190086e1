# fewrel/best-minilm, in the tests of fewrel/best.
extends: ../studies/paper/best-relations.yaml
configs: [fewrel/best-minilm]
seeds: [0]
