memory_size: 10000
neighbours: 256
output_dropout: 0.5

datasets:  # session-rec's value
  diginetica: {neighbours: 128}
