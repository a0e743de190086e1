# The same on Bao et al.'s HuffPost headlines, whose classes have numbers and no names.
extends: 20news/bao
steps: 400
data: {name: huffpost-bao}
learner: {descriptions: false}
validation: {every: 50, episodes: 200}
