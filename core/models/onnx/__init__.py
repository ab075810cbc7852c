"""ONNX graphs run as PyTorch operations. Nothing from the file becomes source code or an attribute's name."""
