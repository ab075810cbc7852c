"""netassay's engine."""
