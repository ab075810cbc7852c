"""Images, tables and masks, and their readers."""
