neighbours: 500
candidates: 5000
click_decay: 1.225
session_decay: 0.15
distance_decay: 4.9
