# The encoder is MLMAN's own: frozen vectors and 200 features. To bound the memory of an exact
# window, an episode keeps 5 of its queries and a window is 5 tasks.
extends: paper/_common
data: {name: fewrel80}
encoder: {hidden: 200, train_words: false}
learner: {kind: mlman}
episodes: {max_queries: 5}
rates: {window: 5}
validation: {episodes: 200}
curriculum: {ways: [10, 15, 20]}
test: {ways: 5}
