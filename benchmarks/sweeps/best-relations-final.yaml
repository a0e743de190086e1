# fewrel/best on the 16 official validation relations. Run it once, when the choice is made.
configs: [fewrel/best]
seeds: [0, 1, 2]
tests: [{shots: 1}, {shots: 5}]
