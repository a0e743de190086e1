# MAML that adapts only its head.
extends: dbpedia/maml
learner: {kind: anil, inner_rate: 0.01, inner_rates: learned}
