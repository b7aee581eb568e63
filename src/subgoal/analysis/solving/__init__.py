"""The exact solver for finite tasks."""
