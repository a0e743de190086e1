extends: ../paper/best-relations.yaml
configs: [fewrel/best]
seeds: [0]
