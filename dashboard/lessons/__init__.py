"""Small live examples that teach each method."""
