passes: 10
step_size: 0.1  # The GRU4Rec authors' code has 0.01, which barely learns the demo.
penalty: 0
