# The same on BERT-base, sized for a GPU. Its length and its rate are usual ones, not tuned.
extends: fewrel/best
steps: 5000
encoder: {model: google-bert/bert-base-uncased, max_length: 128, dropout: 0.1}
curriculum: {ways: [16, 24, 32]}
rates: {initial: 3e-5}
