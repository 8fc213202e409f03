hops: 1
neighbours: 12
dropout_prob: 0  # it has three dropouts of its own
dropout_gcn: 0.2
dropout_local: 0
dropout_global: 0.5

datasets:  # the authors' value
  diginetica: {hops: 2}
