"""The other contestants of `race.py`."""
