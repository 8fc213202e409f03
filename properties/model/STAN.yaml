# From session-rec's settings, except that session_decay was chosen on Diginetica's validation set.
neighbours: 500
candidates: 5000
click_decay: 1.225
session_decay: 0.5
distance_decay: 4.9

datasets:  # the better of two settings on the validation set
  yoochoose1_64: {neighbours: 1000, click_decay: 0.5, session_decay: 3, distance_decay: 2}
