"""PyTorch's own files: checkpoints, whole modules, timm's hub, and those that run code."""
