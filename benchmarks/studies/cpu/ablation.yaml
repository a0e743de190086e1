extends: ../paper/ablation.yaml
set: {steps: 600, validation.every: 300, test.episodes: 1000}
