title: What RepeatBlend adds
description: RepeatBlend against RNMSR, which is its base.
datasets: [diginetica, yoochoose1_64]
seeds: [2020, 2021, 2022]
reference: RNMSR
models: [RNMSR, RepeatBlend]
