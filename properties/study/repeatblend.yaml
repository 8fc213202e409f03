title: What RepeatBlend adds
description: >-
  RepeatBlend against RNMSR, which is its base, and then against itself without each kind of
  evidence.
datasets: [diginetica, yoochoose1_64]
seeds: [2020, 2021, 2022]
reference: RNMSR
models:
  - RNMSR
  - RepeatBlend
  - model: RepeatBlend
    name: RepeatBlend, one seed
    seeds: [2020]
    variants: [no-covisits, no-history, no-session, no-similarity]
