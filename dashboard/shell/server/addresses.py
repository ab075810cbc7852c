"""Kept apart from the launch, so that --help can name these without loading Streamlit."""

LOOPBACK = ("127.0.0.1", "localhost")
