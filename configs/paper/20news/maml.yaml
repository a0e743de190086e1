# learn2learn's second-order MAML. The paper gives no inner rate or step count.
extends: paper/_common
data: {name: 20news}
learner: {kind: l2l, algorithm: MAML, scale: 0.1}
curriculum: {ways: [5, 7, 9]}
test: {ways: 3}
