extends: _small-bert
steps: 150
data: {name: fewrel}
curriculum: {ways: [5, 7, 9]}
rates: {initial: 1e-4}
validation: {every: 150, episodes: 20}
test: {ways: 5}
