# P@20 and MRR@20 in percent, from tables 2 and 3 of the RNMSR paper and table 2 of PEN4Rec's.
# A figure is shown only beside a run on the same number of test examples.
diginetica:
  test_examples: 60858
  figures:
    RNMSR: [54.66, 20.00]
    RNMSR no-GNN: [53.06, 19.82]
    RNMSR no-SSG: [54.26, 19.94]
    RNMSR no-RBP-r: [54.34, 19.40]
    RNMSR no-RBP-d: [54.18, 18.86]
    RNMSR no-RBP: [54.14, 18.38]
    PEN4Rec: [52.50, 18.56]
    SRGNN: [50.73, 17.59]
yoochoose1_64:
  test_examples: 55898
  figures:
    RNMSR: [72.11, 33.01]
    RNMSR no-GNN: [71.08, 32.37]
    RNMSR no-SSG: [71.78, 32.73]
    RNMSR no-RBP-r: [71.94, 32.48]
    RNMSR no-RBP-d: [71.91, 32.36]
    RNMSR no-RBP: [71.90, 31.72]
    PEN4Rec: [71.53, 31.71]
    SRGNN: [70.57, 30.94]
yoochoose1_4:
  test_examples: 55898
  figures:
    RNMSR: [72.22, 33.43]
    SRGNN: [71.36, 31.89]
