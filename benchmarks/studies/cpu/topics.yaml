extends: ../paper/topics.yaml
set: {steps: 600, test.episodes: 1000}
