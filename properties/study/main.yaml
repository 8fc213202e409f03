title: Every model under one recipe
description: >-
  The models of both papers' tables, each trained with the tuned recipe where it can take it.
  Set beside the printed figures, this shows how much of a gain is architecture and how much is
  training.
datasets: [diginetica, yoochoose1_64]
optional_datasets: [yoochoose1_4, lastfm]
seeds: [2020]
reference: SRGNN
models:
  - Pop
  - SPop
  - ItemKNN
  - BPR
  - FPMC
  - GRU4Rec
  - NARM
  - STAMP
  - RepeatNet
  - CSRM
  - SRGNN
  - GCSAN
  - GCEGNN
  - STAN
  - {model: RNMSR, seeds: [2020, 2021, 2022]}
  - {model: PEN4Rec, seeds: [2020, 2021, 2022]}
  - {model: RepeatBlend, seeds: [2020, 2021, 2022]}
