"""The page that checks a data set, and lets its owner accept or reject each suggestion."""
