# Second-order MAML, whose inner rates come from the paper's LSTM and coefficient. The paper gives
# no inner rate or step count. For learn2learn's own wrapper, set learner.kind=l2l.
extends: paper/_common
data: {name: dbpedia}
learner: {kind: maml, inner_steps: 5, inner_rate: 0.01, inner_rates: paper}
curriculum: {ways: [4, 5, 6]}
test: {ways: 3}
