extends: paper/_bert
data: {name: fewrel80}
curriculum: {ways: [10, 15, 20]}
test: {ways: 5}
