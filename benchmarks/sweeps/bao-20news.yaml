# Bao et al.'s split of 20 Newsgroups, with and without the groups' names. Only two numbers are
# learned, so the seed hardly matters, and the intervals are over the episodes.
configs: [20news/bao]
variants:
  ridge with names: {}
  ridge: {learner.descriptions: false}
  untrained ridge: {learner.descriptions: false, steps: 0}
  ridge with names on cleaned posts: {data.name: 20news-bao-clean}
  ridge on cleaned posts: {data.name: 20news-bao-clean, learner.descriptions: false}
tests: [{shots: 1}, {shots: 5}]
