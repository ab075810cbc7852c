"""The Classifier type, and a loader for each model format."""
