# all-MiniLM-L6-v2 on the bundled, model-written customer messages: 30 classes to train on,
# 6 to validate on and 12 to test on.
steps: 160
data: {name: demo}
encoder: {kind: transformer, model: sentence-transformers/all-MiniLM-L6-v2, dropout: 0.0}
learner: {kind: proto, distance: cosine, scale: 15}
episodes: {shots: 2, queries: 1}
curriculum: {ways: [5, 10, 15]}
rates: {policy: paper, update: adam, initial: 5e-5}
validation: {every: 40}
test: {ways: 5, shots: 2}
