extends: ../paper/proto-maml.yaml
set: {steps: 600, test.episodes: 300}
