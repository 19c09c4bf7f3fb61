"""A claim as polynomial sign conditions for z3, with facts about its other parts."""
