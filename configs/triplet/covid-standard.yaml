extends: triplet/covid-none
curriculum: {schedule: standard, temperature: 0.2}
