"""Scripts that make everything in sample_models."""
