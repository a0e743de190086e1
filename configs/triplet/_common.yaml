# Wei et al. (2021): a triplet network on frozen BERT-base, with hard mining and EDA.
# The final model is the one tested, so there is no validation.
encoder: {kind: transformer, model: google-bert/bert-base-uncased, pooling: mean, frozen: true}
learner: {kind: triplet, miner: hard}
episodes: {kind: triplets, size: 64, shots: 1}
augment: {kind: eda, variants: 4}
rates: {kind: adam, initial: 2e-5, window: 50, update: adam, policy: paper}
validation: {every: 0}
