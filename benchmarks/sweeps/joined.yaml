# fewrel/joined on the 16 official validation relations, in the tests of fewrel/best.
extends: ../studies/paper/best-relations.yaml
configs: [fewrel/joined]
