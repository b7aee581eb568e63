"""Grammars, the exact solver and memory machines."""
