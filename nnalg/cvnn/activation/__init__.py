"""Complex activations beyond modReLU and the cardioid, and which of them are admissible."""
