# From Wikipedia to PubMed's 10 public relations.
configs: [fewrel/pubmed]
seeds: [0, 1, 2]
tests: [{shots: 1}, {shots: 5}]
