"""The rows of `race.py`, and what runs and times their processes."""
