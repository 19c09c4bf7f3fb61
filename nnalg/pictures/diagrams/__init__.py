"""Block diagrams and neuron diagrams."""
