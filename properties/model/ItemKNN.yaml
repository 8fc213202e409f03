# The values of the GRU4Rec authors' code.
neighbours: 100
shrink: 20
alpha: 0.5
