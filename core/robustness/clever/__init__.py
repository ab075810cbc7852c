"""CLEVER: sampled gradient norms, the reverse Weibull fit, and the score that follows from them."""
