# The paper runs plain PN only on the other two data sets; this is for its controls.
extends: paper/fewrel/hatt
learner: {kind: proto, scale: 0.1}
