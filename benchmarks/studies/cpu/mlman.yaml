extends: ../paper/mlman.yaml
set: {steps: 300, validation.every: 0, test.episodes: 300}
