"""The two drivers, and evaluation."""
