variant: full
k: 3
retrieval: last_k

recipes:
  paper: {weight_decay: 1.0e-6, dropout_prob: 0.5}
  tuned:
    datasets:  # chosen on validation
      yoochoose1_64:
        cosine_scale: 14.5
        dropout_prob: 0.05
        init_std: 0.04
        label_smoothing: 0.35
        weight_decay: 0.05

datasets:  # the paper's values
  diginetica: {k: 2}
  yoochoose1_64: {k: 3}
  yoochoose1_4: {k: 3}
  lastfm: {k: 4}
