extends: ../paper/best-topics.yaml
seeds: [0]
