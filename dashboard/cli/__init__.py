"""The netassay command."""
