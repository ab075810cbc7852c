"""What every topic builds on. Nothing here knows which topics there are."""
