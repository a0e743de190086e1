extends: paper/_common
data: {name: 20news}
learner: {kind: proto, scale: 0.1}
curriculum: {ways: [5, 7, 9]}
test: {ways: 3}
