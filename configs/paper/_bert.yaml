# The paper does not say how BERT is fine-tuned: here by 2 Adam steps on the support.
# It differs from the paper in three ways. Its SGD rates on the summed loss would wreck a pretrained
# transformer, so the rates start at 2e-5 and drive Adam. Each step of an exact window holds
# several copies of BERT-base, so a window is 2 tasks. To bound memory, an episode keeps 10 queries.
# Even so, a 3-way window takes 11 GB, and one with more classes takes more.
extends: paper/_common
encoder:
  kind: transformer
  model: google-bert/bert-base-uncased
  max_length: 40
  dropout: 0.2
  normalize: true
learner: {kind: bert, scale: 10}
episodes: {max_queries: 10}
rates: {update: adam, initial: 2e-5, window: 2}
validation: {episodes: 100}
