"""What every part of the engine shares: errors, settings, records, progress and devices."""
