"""Training: the plan of a run, the loop, the update of the weights, and the optimizers."""
