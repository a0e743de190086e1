extends: triplet/fewrel-none
curriculum: {schedule: two-stage, lengths: [6000, 9000]}
