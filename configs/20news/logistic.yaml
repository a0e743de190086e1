# Logistic regression on the frozen embeddings of MiniLM. The few steps set only the logits' scale.
steps: 50
data: {name: 20news}
encoder: {kind: transformer, frozen: true}
learner: {kind: logistic}
curriculum: {enabled: false}
rates: {kind: adam, initial: 0.05}
validation: {every: 0}
test: {ways: 3, shots: 5}
