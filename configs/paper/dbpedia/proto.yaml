extends: paper/_common
data: {name: dbpedia}
learner: {kind: proto}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
