# Figure 5 of Wei et al. It gives only dropout's temperature; the others have EDA's usual 0.2.
extends: temperatures.yaml
set: {curriculum.temperature: 0.2}
variants:
  EDA: {}
  substitution: {augment.kind: wordnet}
  dropout: {augment.kind: dropout, curriculum.temperature: 0.1}
  SwitchOut: {augment.kind: switchout}
grid: {}
