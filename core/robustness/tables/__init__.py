"""Rows of a table in their own terms: spreads, ranges, whole numbers and categories."""
