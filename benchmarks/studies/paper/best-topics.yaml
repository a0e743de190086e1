# Beyond the papers: 20 Newsgroups and DBpedia, with and without the class names.
configs: [20news/best, dbpedia/best]
seeds: [0, 1, 2]
tests:
  - {ways: 3, shots: 1}
  - {ways: 3, shots: 5}
  - {ways: 6, shots: 1}
  - {ways: 6, shots: 5}
  - {ways: 3, shots: 1, descriptions: false}
  - {ways: 3, shots: 5, descriptions: false}
  - {ways: 6, shots: 1, descriptions: false}
  - {ways: 6, shots: 5, descriptions: false}
