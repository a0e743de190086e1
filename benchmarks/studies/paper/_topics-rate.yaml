# Finds plain PN's best rate on training classes that are held out. The topics have no validation
# classes, so their runs keep the last weights, and those are the ones that are validated here.
extends: _metaclslr.yaml
set:
  data.validation_classes: 3
  episodes.max_queries: 15
  curriculum.enabled: false
  rates: {task: false, layers: false}
  validation: {every: 30000, episodes: 2000}
  test.episodes: 100
seeds: [0]
