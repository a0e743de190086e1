extends: triplet/amzn-none
steps: 50000
curriculum: {schedule: gradual, lengths: [10000, 8000]}
