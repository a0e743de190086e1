extends: triplet/fewrel-none
curriculum: {schedule: standard, temperature: 0.2}
