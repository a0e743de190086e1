extends: ../paper/triplets-amzn.yaml
scale_steps: 0.1
set: {rates.initial: 2e-4, rates.window: 50, augment.variants: 2}
seeds: [0]
