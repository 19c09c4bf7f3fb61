"""What a layer is made of: its exact weights, its activations, and runs of equal layers."""
