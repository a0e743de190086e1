extends: paper/_bert
data: {name: 20news}
curriculum: {ways: [5, 7, 9]}
test: {ways: 3}
