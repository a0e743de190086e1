extends: triplet/fewrel-none
steps: 36000
curriculum: {schedule: gradual, lengths: [6000, 6000]}
