extends: triplet/huff-none
curriculum: {schedule: standard, temperature: 0.2}
