title: A tour of the report
description: >-
  Repeat-aware models against counting and neural baselines, with two ablations and a sweep,
  on synthetic data.
datasets: [demo]
seeds: [1, 2]
settings: {recipe: tuned, epochs: 3, fit: refit}
models:
  - Pop
  - SPop
  - ItemKNN
  - STAN
  - NARM
  - model: PEN4Rec
    sweep: {k: [1, 2, 3]}
  - model: RNMSR
    variants: [no-GNN, no-RBP]
