variant: full
similarity_threshold: 0.3

datasets:  # the paper's thresholds
  diginetica: {similarity_threshold: 0.5}
  yoochoose1_64: {similarity_threshold: 0.2}
  yoochoose1_4: {similarity_threshold: 0.2}
