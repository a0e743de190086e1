extends: paper/_bert
data: {name: dbpedia}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
