"""Saved runs as one HTML file."""
