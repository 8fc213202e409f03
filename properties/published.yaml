# P@20 and MRR@20 in percent, from tables 2 and 3 of the RNMSR paper and table 2 of PEN4Rec's.
# A figure is shown only beside a run on the same number of test examples.
diginetica:
  test_examples: 60858
  papers:
    RNMSR paper:
      Pop: [1.18, 0.28]
      ItemKNN: [35.75, 11.57]
      FPMC: [22.14, 6.66]
      GRU4Rec: [30.79, 8.22]
      NARM: [48.32, 16.00]
      STAMP: [46.62, 15.13]
      RepeatNet: [48.49, 17.13]
      SRGNN: [50.73, 17.59]
      GCEGNN: [54.22, 19.04]
      RNMSR: [54.66, 20.00]
      RNMSR no-GNN: [53.06, 19.82]
      RNMSR no-SSG: [54.26, 19.94]
      RNMSR no-RBP-r: [54.34, 19.40]
      RNMSR no-RBP-d: [54.18, 18.86]
      RNMSR no-RBP: [54.14, 18.38]
    PEN4Rec paper:
      Pop: [0.89, 0.20]
      SPop: [21.06, 13.68]
      BPR: [5.24, 1.98]
      FPMC: [26.53, 6.95]
      ItemKNN: [35.75, 11.57]
      GRU4Rec: [29.45, 8.33]
      NARM: [49.70, 16.17]
      STAMP: [45.64, 14.32]
      CSRM: [51.69, 16.92]
      SRGNN: [50.73, 17.59]
      GCSAN: [51.70, 17.61]
      PEN4Rec: [52.50, 18.56]
yoochoose1_64:
  test_examples: 55898
  papers:
    RNMSR paper:
      Pop: [7.31, 1.69]
      ItemKNN: [51.60, 21.81]
      FPMC: [45.62, 15.01]
      GRU4Rec: [60.64, 22.89]
      NARM: [68.37, 28.87]
      STAMP: [68.74, 28.67]
      RepeatNet: [70.06, 30.55]
      SRGNN: [70.57, 30.94]
      GCEGNN: [70.90, 31.26]
      RNMSR: [72.11, 33.01]
      RNMSR no-GNN: [71.08, 32.37]
      RNMSR no-SSG: [71.78, 32.73]
      RNMSR no-RBP-r: [71.94, 32.48]
      RNMSR no-RBP-d: [71.91, 32.36]
      RNMSR no-RBP: [71.90, 31.72]
    PEN4Rec paper:
      Pop: [6.71, 1.65]
      SPop: [30.44, 18.35]
      BPR: [31.31, 12.08]
      FPMC: [45.62, 15.01]
      ItemKNN: [51.60, 21.81]
      GRU4Rec: [60.64, 22.89]
      NARM: [68.32, 28.63]
      STAMP: [68.74, 29.67]
      CSRM: [69.85, 29.71]
      SRGNN: [70.57, 30.94]
      GCSAN: [70.66, 30.04]
      PEN4Rec: [71.53, 31.71]
yoochoose1_4:
  test_examples: 55898
  papers:
    RNMSR paper:
      Pop: [1.37, 0.31]
      ItemKNN: [52.31, 21.70]
      FPMC: [51.86, 17.50]
      GRU4Rec: [59.53, 22.60]
      NARM: [69.73, 29.23]
      STAMP: [70.44, 30.00]
      RepeatNet: [70.71, 31.03]
      SRGNN: [71.36, 31.89]
      GCEGNN: [71.40, 31.49]
      RNMSR: [72.22, 33.43]
