# PN-HATT on the GloVe-CNN. It is tested at the shots that it was trained with.
extends: fewrel/proto
steps: 1500
learner: {kind: hatt}
episodes: {shots: 5, queries: 3}
validation: {every: 250, episodes: 500}
test: {shots: null}
