title: The papers' sweeps
description: RNMSR's similarity threshold and PEN4Rec's k, with the tuned recipe.
datasets: [diginetica, yoochoose1_64]
optional_datasets: [yoochoose1_4, lastfm]
seeds: [2020]
models:
  - model: RNMSR
    sweep: {similarity_threshold: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  - model: PEN4Rec
    sweep: {k: [1, 2, 3, 4, 5]}
