# The values of the GRU4Rec authors' code.
passes: 10
step_size: 0.01
penalty: 0
