# Accuracies in percent, as the two papers give them.

# MetaCLSLR, Tables 2, 3 and 5, in the order of the study's tests: few ways at 1 and 5 shots, then many.
paper/fewrel/hatt:
  plain: [73.19, 87.03, 61.14, 76.32]
  curriculum: [73.80, 87.19, 61.52, 77.92]
  task rate: [73.54, 87.23, 61.37, 76.48]
  layer rates: [75.78, 88.11, 64.14, 79.56]
  both rates: [75.92, 88.31, 64.35, 79.82]
  everything: [76.75, 89.29, 65.07, 80.67]
paper/fewrel/bert:
  plain: [57.62, 71.09, 52.33, 54.80]
  everything: [63.47, 76.01, 56.72, 59.93]
paper/fewrel/mlman:
  plain: [79.57, 91.19, 69.03, 85.16]
  everything: [81.82, 91.61, 70.84, 85.30]
paper/20news/bert:
  plain: [74.17, 81.98, 58.76, 71.07]
  everything: [76.89, 84.97, 61.95, 74.46]
paper/20news/maml:
  plain: [76.12, 84.05, 61.43, 74.51]
  everything: [78.24, 85.99, 64.79, 77.62]
paper/20news/proto:
  plain: [84.63, 96.14, 70.52, 88.87]
  everything: [86.80, 98.43, 72.33, 92.91]
paper/dbpedia/bert:
  plain: [76.09, 82.56, 61.18, 75.89]
  everything: [79.44, 85.98, 65.40, 79.90]
paper/dbpedia/maml:
  plain: [77.78, 85.71, 64.34, 80.93]
  everything: [81.63, 89.11, 68.14, 83.72]
paper/dbpedia/proto:
  plain: [84.28, 95.20, 70.70, 88.96]
  everything: [86.83, 97.99, 73.01, 91.04]

# MetaCLSLR, Tables 4 and 6: PN-HATT at 5-way 1-shot and 5-shot.
optimisers:
  Adam: [71.01, 83.00]
  RMSProp: [73.27, 84.46]
  Adadelta: [73.86, 86.12]
curricula:
  5-10-15: [75.62, 88.36]
  10-15-20: [75.65, 89.29]
  15-20-25: [76.75, 88.77]
  20-25-30: [76.45, 89.26]

# Wei et al. (2021), Table 1: HUFF and COV-C.
triplets:
  cross-entropy:
    none: [13.3, 26.1]
    standard: [16.3, 24.0]
  random:
    none: [20.9, 39.7]
    standard: [22.2, 45.4]
    two-stage: [22.3, 46.5]
    gradual: [23.7, 47.1]
  hard:
    none: [21.0, 39.5]
    standard: [22.6, 48.2]
    two-stage: [22.6, 47.6]
    gradual: [23.8, 48.9]

# Wei et al. (2021), Table 2: HUFF and COV-C. It prints 48.1 for gradual on COV-C, but its mean and
# Table 1 both need 47.1.
schedules:
  gradual: [23.7, 47.1]
  random: [23.5, 46.3]
  anti: [23.3, 46.2]

# 5-way 1-shot and 5-shot on FewRel's 16 validation relations, with BERT-base on a GPU.
fewrel:
  SimpleFSRE: [91.3, 94.1]
  BERT-PAIR: [85.7, 89.5]

# The same on FewRel 2.0's hidden test, with half of the queries "none", from its leaderboard.
none:
  BERT-PAIR: [80.3, 86.1]

# The same on Bao et al.'s split of 20 Newsgroups, from the abstract of arXiv 2107.12262.
20news-bao:
  Bao et al. (2020): [52.1, 68.3]
  MLADA (Han et al., 2021): [59.6, 77.8]

# Tunstall et al. (2022), Table 2: an MPNet at 8 and 64 examples a class, in the order of general/sets.py.
setfit: [43.6, 40.3, 88.5, 48.8, 90.1, 82.9]
setfit at 64: [51.9, 61.9, 90.4, 76.2, 96.1, 88.0]
