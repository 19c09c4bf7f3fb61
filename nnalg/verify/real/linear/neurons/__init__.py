"""Branch and bound on neurons, for networks with too many inputs to cut the box."""
