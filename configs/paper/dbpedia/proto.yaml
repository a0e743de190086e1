extends: paper/_common
data: {name: dbpedia}
learner: {kind: proto, scale: 0.1}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
