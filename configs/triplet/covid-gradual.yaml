extends: triplet/covid-none
steps: 26000
curriculum: {schedule: gradual, lengths: [6000, 4000]}
