# One small encoder, with all its weights trained on the tasks and on the default pair of encoders.
# It sees a million texts. `python -m benchmarks.student.narrowing` makes its first weights.
extends: _tasks.yaml
steps: 2000
data:
  source_balance: 0.3
  # Stock encoders are weakest on sentiment and emotion. A small one loses fine distinctions first,
  # so the tasks with many classes get more weight too.
  weights: {"*sentiment*": 2, "*emotion*": 2, "*polarity*": 2, "*rating*": 2, multidogo: 3,
            "sgd_*": 3, medquad: 3, opentriviaqa: 2, freebase_qa: 2, circa: 2}
encoder:
  model: runs/narrowed-minilm
  inner_layer: 4
  max_length: 32
  dropout: 0.0
  train_words: true
learner:
  kind: taught
  teacher:
    - {model: sentence-transformers/all-MiniLM-L6-v2, max_length: 32}
    # Two of these tokens are e5's prompt, which the student does without.
    - {model: intfloat/e5-small-v2, adapter: general, inner_layer: 8, max_length: 34}
  teacher_weight: 200
episodes: {shots: 2, queries: 2, max_texts: 32, fill: true, per_step: 16}
curriculum: {ways: 8}
rates: {kind: adamw, initial: 2e-4, decay: true}
validation: {every: 0}
test: {ways: 20, shot_choices: [0, 1, 2, 4, 8]}
