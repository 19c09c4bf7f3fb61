"""The steps from a target to the weights of one complex hidden layer."""
