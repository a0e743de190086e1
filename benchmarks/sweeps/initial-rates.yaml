# Do learned rates make up for a bad start? Beside them, SGD and Adam at good fixed rates.
configs: [fewrel/proto]
variants:
  learned from 0.0005: {rates.initial: 0.0005}
  learned from 0.005: {rates.initial: 0.005}
  learned from 0.05: {rates.initial: 0.05}
  SGD at 0.005: {rates.kind: sgd, rates.initial: 0.005}
  Adam at 0.001: {rates.kind: adam, rates.initial: 0.001}
tests:
  - {shots: 1, episodes: 10000}
  - {shots: 5, episodes: 10000}
