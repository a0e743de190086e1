# MAML that adapts only its head.
extends: 20news/maml
learner: {kind: anil, inner_rate: 0.01, inner_rates: learned}
