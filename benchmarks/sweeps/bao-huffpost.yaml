# Bao et al.'s split of HuffPost, whose classes have no names.
configs: [huffpost/bao]
variants:
  ridge: {}
  untrained ridge: {steps: 0}
tests: [{shots: 1}, {shots: 5}]
