"""Numbers, ranges and functions of them. Nothing here knows of networks."""
