# MetaCLSLR as published (Table 1, section 4.2 and Algorithm 1), sized for a GPU.
# The paper is silent on these, so they are ours: the class splits; 5 queries a class; windows of 10
# tasks; a scale of 0.1 on squared distances, without which its rates are unstable; and the
# pre-trained learner, which is a warm-up over the first half of the steps unless you pass `init`.
# Its four initial rates are spaced over however many layer groups there are.
# Algorithm 1 restarts the learner for each window, so the saved weights are one window past the
# warm-up: later stages teach the meta-learner only. Set rates.mode=online to keep training it.
steps: 30000
encoder: {kind: glove-cnn, hidden: 230, window: 3, max_length: 40, dropout: 0.2}
episodes: {shots: 5, queries: 5}
rates: {policy: paper, mode: restart, gradient: exact, hidden: 100, gamma: 0.1, beta: 0.5}
validation: {every: 1000}
