# metacl's own MAML, which a test holds to learn2learn's, is several times as fast.
extends: ../paper/maml.yaml
set: {steps: 600, learner: {kind: maml, scale: 0.1}, test.episodes: 300}
