# The default: more accurate than the papers' training, and much faster.
score: cosine
softmax: sampled
label_smoothing: 0.2
recency_weight: 0.7

learner: adamw
learning_rate: 0.004
weight_decay: 0.05
schedule: linear
epochs: 5
min_steps: 1000
train_batch_size: 512
dropout_prob: 0.25
enable_amp: true
