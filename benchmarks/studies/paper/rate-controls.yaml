# Controls for the rates: `both rates` of `ablation` without its LSTM, and metacl's own defaults.
extends: _fewrel.yaml
set: {curriculum.enabled: false}
variants:
  no LSTM: {rates.hidden: 0}
  bounded policy: {rates.policy: bounded, rates.hidden: 0, rates.task: false}
