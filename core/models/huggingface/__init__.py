"""Image classifiers in the layout of the Hugging Face hub, built by transformers."""
