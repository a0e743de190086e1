# MetaCLSLR as published (Table 1, section 4.2 and Algorithm 1), except that the learner goes on
# training. Algorithm 1 restarts it for each window, which discards every update after the warm-up;
# rates.mode=restart does that.
# The paper is silent on these, so they are ours: the class splits; 5 queries a class; windows of 10
# tasks; and a scale of 0.1 on squared distances, without which its rates are unstable.
# Its four initial rates are spaced over however many layer groups there are.
# Exact hypergradients are sized for a GPU. On a CPU, set rates.gradient=first-order.
steps: 30000
encoder: {kind: glove-cnn, hidden: 230, window: 3, max_length: 40, dropout: 0.2}
episodes: {shots: 5, queries: 5}
rates: {policy: paper, gradient: exact, hidden: 100, gamma: 0.1, beta: 0.5}
validation: {every: 1000}
