# Figure 5 of Wei et al.: round-trip translation, which needs the two OPUS-MT models.
extends: techniques.yaml
variants:
  round trip: {augment.kind: round-trip}
