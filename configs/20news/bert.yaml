extends: _small-bert
steps: 40
data: {name: 20news}
encoder: {max_length: 64}
curriculum: {ways: [5, 7, 9]}
rates: {initial: 2e-5}
test: {ways: 3}
