# MLMAN on frozen GloVe. Its cost grows with classes x queries x shots, so an episode has few queries.
steps: 3000
data: {name: fewrel}
encoder: {kind: glove-cnn, hidden: 200, train_words: false}
learner: {kind: mlman}
episodes: {shots: 2, queries: 2, max_queries: 12}
curriculum: {ways: [5, 6, 7]}
rates: {policy: paper, update: adam, initial: 1e-3, decay: true}
validation: {every: 1000, episodes: 300}
test: {ways: 5, shots: 5, queries: 1, episodes: 2000}
