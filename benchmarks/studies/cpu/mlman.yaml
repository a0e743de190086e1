extends: ../paper/mlman.yaml
set: {steps: 1200, validation.every: 0, test.episodes: 300}
