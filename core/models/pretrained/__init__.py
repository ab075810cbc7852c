"""Pretrained networks, and the features that they give of photographs."""
