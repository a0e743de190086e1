# 20news/bao on Bao et al.'s HuffPost headlines, whose classes have numbers and no names.
extends: 20news/bao
data: {name: huffpost-bao}
learner: {descriptions: false}
