# learn2learn's second-order MAML. The paper gives no inner rate or step count.
extends: paper/_common
data: {name: dbpedia}
learner: {kind: l2l, algorithm: MAML, scale: 0.1}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
