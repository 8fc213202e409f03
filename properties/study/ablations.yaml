title: The papers' ablations
description: Each variant of RNMSR and of PEN4Rec against its full model, with the tuned recipe.
datasets: [diginetica, yoochoose1_64]
optional_datasets: [yoochoose1_4, lastfm]
seeds: [2020]
models:
  - model: RNMSR
    variants: [no-GNN, no-SSG, no-RBP-r, no-RBP-d, no-RBP]
  - model: PEN4Rec
    variants: [GNN-Last, AGNN-Last, Non, ATT, GRU, ATT-GRU]
