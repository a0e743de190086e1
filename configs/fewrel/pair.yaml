# A query and an example in one pass of BERT-base, as in BERT-PAIR, with "none of the above" as in
# fewrel/none. It is sized for a GPU, and its settings are not tuned.
extends: fewrel/none
steps: 10000
encoder: {model: google-bert/bert-base-uncased, max_length: 64, dropout: 0.1, alike_markers: false}
learner: {kind: pair}
episodes: {shots: 1, queries: 2, none_rate: 0.5}
curriculum: {ways: 5}
rates: {initial: 2e-5}
test: {queries: 1}
