variant: full
k: 3
retrieval: session

recipes:
  paper: {weight_decay: 1.0e-6, dropout_prob: 0.5}

datasets:  # the paper's values
  diginetica: {k: 2}
  yoochoose1_64: {k: 3}
  yoochoose1_4: {k: 3}
  lastfm: {k: 4}
