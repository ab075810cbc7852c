"""Searches for the smallest change that alters a prediction."""
