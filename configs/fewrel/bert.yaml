extends: _small-bert
steps: 100
data: {name: fewrel}
curriculum: {ways: [5, 7, 9]}
rates: {initial: 1e-4}
validation: {every: 100, episodes: 20}
test: {ways: 5}
