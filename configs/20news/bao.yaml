# Ridge regression (R2-D2) on the split of Bao et al. (2020), with each group's name as one more
# example. The settings are not tuned.
steps: 100
data: {name: 20news-bao}
encoder:
  {kind: transformer, model: sentence-transformers/all-MiniLM-L6-v2, max_length: 128, dropout: 0.0}
learner: {kind: ridge, descriptions: true}
episodes: {shots: 1, queries: 2}
rates: {kind: adamw, initial: 2e-5, decay: true}
validation: {every: 25, episodes: 100}
test: {ways: 5, shots: 1, episodes: 10000}
