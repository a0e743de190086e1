extends: triplet/amzn-none
curriculum: {schedule: standard, temperature: 0.2}
