extends: triplet/covid-none
curriculum: {schedule: two-stage, lengths: [4000, 11000]}
