title: As published
description: The two papers' models and their common baseline, trained as the papers describe.
datasets: [diginetica, yoochoose1_64]
optional_datasets: [yoochoose1_4, lastfm]
seeds: [2020]
reference: SRGNN
settings: {recipe: paper}
models: [SRGNN, RNMSR, PEN4Rec]
