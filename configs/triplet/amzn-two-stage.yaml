extends: triplet/amzn-none
curriculum: {schedule: two-stage, lengths: [8000, 17000]}
