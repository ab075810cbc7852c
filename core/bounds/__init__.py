"""Proofs that no small change flips a prediction, by linear bound propagation (CROWN; Zhang et al., 2018)."""
