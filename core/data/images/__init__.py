"""Image files: which are photographs, masks and classes, and their pixels."""
