extends: ../paper/temperatures.yaml
scale_steps: 0.1
set: {rates.initial: 2e-4, rates.window: 50}
seeds: [0, 1, 2]
