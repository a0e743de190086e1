# The settings were chosen on 3 of the 8 training classes.
extends: 20news/best
data: {name: dbpedia}
encoder: {max_length: 64}
