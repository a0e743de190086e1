# A transductive baseline: fewrel/proto, with prototypes that an episode's queries refine.
extends: fewrel/proto
learner: {kind: soft-kmeans, scale: 0.1}
