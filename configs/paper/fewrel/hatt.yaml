extends: paper/_common
data: {name: fewrel80}
learner: {kind: hatt}
curriculum: {ways: [10, 15, 20]}
test: {ways: 5}
