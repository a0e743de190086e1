extends: _small-bert
steps: 40
data: {name: dbpedia}
curriculum: {ways: [4, 5, 6]}
rates: {initial: 2e-5}
test: {ways: 3}
