"""Networks for every n: recursive families, repetitions and unknown networks."""
