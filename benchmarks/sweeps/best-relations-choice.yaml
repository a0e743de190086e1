# A way to judge changes to fewrel/joined on 16 of the 64 training relations. The official validation
# relations are never read. Run it from the data folder, where data.path is found.
configs: [fewrel/joined]
set: {data: {path: fewrel/train_wiki.json, test_classes: 16}}
variants:
  as it is: {}
  no memory: {learner.memory: 0}
  MiniLM alone: {encoder.members: [{}], steps: 440}
  e5 alone: {encoder.members: [{model: intfloat/e5-small-v2, prompt: ""}], steps: 440}
tests: [{shots: 1}, {shots: 5}]
