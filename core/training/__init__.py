"""The training loop for classifiers and segmenters, and the networks that it trains."""
