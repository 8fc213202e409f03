title: An excerpt of Last.fm
description: >-
  239,308 plays of 88 listeners, prepared as the PEN4Rec paper prepares the whole log. The figures
  are not comparable with the paper's.
optional_datasets: [lastfm_excerpt]
seeds: [2020]
reference: STAN
models:
  - Pop
  - SPop
  - ItemKNN
  - STAN
  - RNMSR
  - {model: PEN4Rec, name: PEN4Rec, settings: {k: 4}}
  - RepeatBlend
