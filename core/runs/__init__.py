"""Saved runs, and the ways to execute them."""
