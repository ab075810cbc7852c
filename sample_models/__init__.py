"""Sample models, data and saved runs."""
