"""One way from another program's operators to a network, shared by ONNX and PyTorch."""
