# Candidates for fewrel/best, judged on 16 of the 64 training relations. The official validation
# relations are never read. Run it from the data folder, where data.path is found.
configs: [fewrel/best]
set: {data: {path: fewrel/train_wiki.json, test_classes: 16}}
variants:
  as it is: {}
  learned rates: {rates: {kind: metaclslr, update: adam}}
  higher rate: {rates.initial: 2e-4}
  heavier descriptions: {learner.description_weight: 2.5}
  wider episodes: {curriculum.ways: [24, 32, 40], steps: 600}
tests: [{shots: 1}, {shots: 5}]
