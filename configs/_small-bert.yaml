# The fine-tuning learner, on all-MiniLM-L6-v2 because BERT-base is too slow for two cores.
encoder:
  kind: transformer
  model: sentence-transformers/all-MiniLM-L6-v2
  max_length: 48
  normalize: true
  dropout: 0.0
learner: {kind: bert, scale: 10, inner_steps: 1}
episodes: {shots: 2, queries: 2}
rates: {policy: paper, update: adam, initial: 5e-5, decay: true}
test: {shots: 5, episodes: 100}
