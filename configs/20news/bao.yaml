# Ridge regression (R2-D2) on the split of Bao et al. (2020), with each group's name as one more
# example. As in their paper the embeddings are fixed, and the penalty and the scale are learned.
steps: 100
data: {name: 20news-bao}
encoder:
  {kind: transformer, model: sentence-transformers/all-MiniLM-L6-v2, max_length: 128, frozen: true}
learner: {kind: ridge, descriptions: true}
episodes: {shots: 1, queries: 2}
rates: {kind: adam, initial: 0.05, decay: true}
validation: {every: 0}
test: {ways: 5, shots: 1, episodes: 10000}
