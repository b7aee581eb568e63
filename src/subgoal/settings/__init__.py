"""Typed settings, the agents as presets, and the catalogue of names. Imports no JAX."""
