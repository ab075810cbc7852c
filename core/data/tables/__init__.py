"""Tables: from a file's cells to typed columns."""
