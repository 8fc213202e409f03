variant: full
candidates: 150
similarity_threshold: 0.3
datasets:  # RNMSR's, so that the two differ by the blender alone
  diginetica: {similarity_threshold: 0.5}
  yoochoose1_64: {similarity_threshold: 0.2}
  yoochoose1_4: {similarity_threshold: 0.2}
