# FewRel 2.0's change of domain: train on Wikipedia's 64 relations, validate on its 16, and test on
# PubMed's 10 public ones. Those have no descriptions, so none are used. The settings are not tuned.
extends: fewrel/joined
steps: 260
data: {name: fewrel-pubmed}
learner: {description_weight: 0}
validation: {every: 260, episodes: 100}
