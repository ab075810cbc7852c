"""What is wrong with a data set: wrong labels, copies, leaks between parts, junk and rare classes."""
