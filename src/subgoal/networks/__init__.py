"""Encoders, memories, heads, and the distributions over choices."""
