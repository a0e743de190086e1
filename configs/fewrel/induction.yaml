# Induction Networks on the GloVe-CNN.
extends: fewrel/proto
learner: {kind: induction}
episodes: {shots: 5, queries: 3}
