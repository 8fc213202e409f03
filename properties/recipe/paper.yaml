# Training as the papers describe it. They give no number of epochs: six is two rounds of decay.
score: dot
softmax: full
label_smoothing: 0
recency_weight: 0

learner: adam
learning_rate: 0.001
weight_decay: 1.0e-5
schedule: step
epochs: 6
min_steps: 0
train_batch_size: 100
dropout_prob: 0.25
enable_amp: false
