# A named benchmark needs no search for the best epoch: train once, on everything.
fit: all
