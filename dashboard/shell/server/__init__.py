"""The web server around the app: where it listens, and who may come in."""
