"""Networks as PyTorch modules, both ways."""
