recipes:
  # Its embeddings start so small that an L2 penalty can pull every weight to zero for good.
  paper: {weight_decay: 0}
