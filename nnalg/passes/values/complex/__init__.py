"""Values of complex networks whose neurons nearly cancel each other."""
