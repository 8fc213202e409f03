title: Two other logs
description: >-
  Default settings on two logs that are not among the papers' benchmarks: 64,585 Last.fm sessions
  and 70,278 Yoochoose clicks.
optional_datasets: [lastfm65k, yoochoose70k]
seeds: [2020]
reference: RNMSR
models: [STAN, RNMSR, RepeatBlend]
