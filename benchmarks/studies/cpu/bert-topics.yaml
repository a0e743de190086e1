extends: ../paper/bert-topics.yaml
set:
  steps: 60
  encoder: {model: sentence-transformers/all-MiniLM-L6-v2, dropout: 0.0}
  learner: {inner_steps: 1}
  episodes: {shots: 1}
  rates: {window: 5}
  validation: {every: 0}
  test: {queries: 3, episodes: 25}
seeds: [0]
