# The default: more accurate than the papers' training, and much faster.
score: cosine
softmax: sampled
label_smoothing: 0.2
recency_weight: 0.7

learner: adamw
learning_rate: 0.006
weight_decay: 0.05
schedule: linear
epochs: 4
min_steps: 1000
train_batch_size: 512
dropout_prob: 0.25
enable_amp: true

datasets:  # chosen on validation with RNMSR, and shared by every model
  diginetica: {label_smoothing: 0.1, train_batch_size: 1024, learning_rate: 0.008, sample_size: 2048}
  yoochoose1_64: {weight_decay: 0.15}
