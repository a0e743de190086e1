# From the repository's root: metacl meta-train examples/own_learner.yaml -o runs/own
extends: demo
learner: {kind: examples.own_learner:MatchingNetwork, sharpness: 15}
